/** A stopwatch. */
export class Stopwatch {
  #before = 0
  #since: number | undefined

  get running(): boolean {
    return this.#since !== undefined
  }

  set running(running: boolean) {
    const now = performance.now()
    this.#before += now - (this.#since ?? now)
    this.#since = running ? now : undefined
  }

  /** Whole milliseconds for which it has run. */
  get ms(): number {
    const lately = this.#since === undefined ? 0 : performance.now() - this.#since
    return Math.floor(this.#before + lately)
  }
}
