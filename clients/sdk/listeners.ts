/** Listeners that cannot harm each other: `failed` hears what one throws or rejects with. */
export class Listeners<Value> {
  /** Replaced and never changed, so a value reaches those who listened when it came. */
  #all: readonly { readonly listener: (value: Value) => unknown }[] = []
  readonly #failed: (error: unknown, value: Value) => void

  constructor(failed: (error: unknown, value: Value) => void) {
    this.#failed = failed
  }

  get isEmpty(): boolean {
    return this.#all.length === 0
  }

  /** Gives the listener what it has `missed` first. Returns a function that stops. */
  add(listener: (value: Value) => unknown, missed: readonly Value[] = []): () => void {
    const subscription = { listener }
    for (const value of missed) this.#call(listener, value)
    this.#all = [...this.#all, subscription]
    return () => {
      this.#all = this.#all.filter(each => each !== subscription)
    }
  }

  tell(value: Value): void {
    for (const { listener } of this.#all) this.#call(listener, value)
  }

  #call(listener: (value: Value) => unknown, value: Value): void {
    try {
      const returned = listener(value)
      if (returned instanceof Promise) returned.catch(error => this.#failed(error, value))
    } catch (error) {
      this.#failed(error, value)
    }
  }
}
