/** What the person has chosen and typed in a field so far. */
export interface Reply {
  readonly selected: readonly string[]
  readonly text: string
}

/** By the id of a request, the replies in those of its fields that the person has touched. */
export type RepliesById = Readonly<Record<string, Readonly<Record<number, Reply>>>>

/** The unsent answers to requests. They outlast a request's card, and the request itself. */
export class Replies {
  #all: RepliesById
  readonly #onChange: (all: RepliesById) => void
  /** The requests that are being answered. One may end before its answer is known to have arrived. */
  readonly #sending = new Set<string>()

  constructor(all: RepliesById, onChange: (all: RepliesById) => void) {
    this.#all = all
    this.#onChange = onChange
  }

  get(id: string, field: number): Reply | undefined {
    return this.#all[id]?.[field]
  }

  set(id: string, field: number, reply: Reply): void {
    this.#all = { ...this.#all, [id]: { ...this.#all[id], [field]: reply } }
    this.#onChange(this.#all)
  }

  /** Forgets a request's replies, once `deliver` has taken them to the session. */
  async send(id: string, deliver: () => Promise<unknown>): Promise<void> {
    this.#sending.add(id)
    await deliver().finally(() => this.#sending.delete(id))
    this.#remove(id)
  }

  /** Gives up what was typed for any request but these, which still wait. */
  takeEnded(waiting: readonly { readonly id: string }[]): string[] {
    return Object.keys(this.#all)
      .filter(id => !this.#sending.has(id) && !waiting.some(request => request.id === id))
      .flatMap(id => this.#remove(id).map(({ text }) => text))
      .filter(text => text.trim() !== '')
  }

  #remove(id: string): Reply[] {
    const { [id]: removed = {}, ...rest } = this.#all
    this.#all = rest
    this.#onChange(rest)
    return Object.values(removed)
  }
}
