import { armingMs } from '../../common/wording/index.ts'

/** Keeps a click that was meant for one request from allowing the next, which takes its place. */
export class Arming {
  #movedAt = -Infinity

  /** A request has come onto the screen, or left it. */
  moved(): void {
    this.#movedAt = performance.now()
  }

  get isArmed(): boolean {
    return performance.now() - this.#movedAt >= armingMs
  }
}
