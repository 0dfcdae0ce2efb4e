import { messageOf, type Session } from 'taploop'
import { oneLine } from '../../common/wording/index.ts'
import { say } from '../io/print.ts'

/** One thing to settle with the person. It gives up when the signal aborts. */
export type Exchange = (signal: AbortSignal) => Promise<unknown>

/** Has the terminal for one exchange at a time, in the order in which they came. */
export class PromptQueue {
  readonly #session: Session
  readonly #open = new Map<string, AbortController>()
  #line: Promise<unknown> = Promise.resolve()

  constructor(session: Session) {
    this.#session = session
  }

  /** Takes the place of an exchange with the same id. */
  begin(id: string, exchange: Exchange): void {
    this.end(id)
    const controller = new AbortController()
    const { signal } = controller
    this.#open.set(id, controller)
    this.#line = this.#line
      .then(() => signal.aborted || exchange(signal))
      .catch(error => {
        if (signal.aborted) return
        say(`Cannot ask: ${oneLine(messageOf(error))}`, 'red')
        void this.#session.interrupt()
      })
  }

  end(id: string): void {
    this.#open.get(id)?.abort()
    this.#open.delete(id)
  }
}
