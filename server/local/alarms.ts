import { setImmediate } from 'node:timers/promises'
import type { Records } from './records.ts'

/** A session that cannot be loaded, or that keeps asking for a time gone by, waits this long. */
const retryMs = 30_000

/** When each of a tenant's sessions is to be in memory. Their records hold the same. */
export class Alarms {
  readonly #times = new Map<string, number>()

  set(id: string, time: number | undefined): void {
    if (time === undefined) this.#times.delete(id)
    else this.#times.set(id, time)
  }

  /** Takes up what an earlier server has stored. `failed` is told of each record that is damaged. */
  async restore(records: Records, failed: (id: string, error: unknown) => void): Promise<void> {
    for (const [index, id] of records.ids().entries()) {
      if (index % 100 === 99) await setImmediate()
      try {
        this.set(id, records.read(id)?.wake)
      } catch (error) {
        failed(id, error)
      }
    }
  }

  /** The sessions whose time has come. Each comes again, until it is given another. */
  takeDue(now: number): string[] {
    const due = [...this.#times].flatMap(([id, time]) => (time <= now ? id : []))
    for (const id of due) this.#times.set(id, now + retryMs)
    return due
  }
}
