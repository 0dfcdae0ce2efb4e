import type { Entry } from 'taploop'
import { isRewind } from 'taploop/kit'
import { endsShownBy, shownBy } from './records.ts'

/** What the main agent had seen of a task after the entry numbered `seq`. */
export interface Sight {
  readonly seq: number
  readonly told: boolean
  readonly cursor: number
}

/** What the main agent has seen of each task, and had at each point that a rewind may return to. */
export class Seen {
  readonly #sights = new Map<string, Sight[]>()

  of(id: string): Sight | undefined {
    return this.#sights.get(id)?.at(-1)
  }

  /** Returns the ids of the tasks for which the entry has changed something. */
  take(entry: Entry): readonly string[] {
    const { seq } = entry
    if (entry.type === 'task.updated' && !this.#sights.has(entry.task.id))
      this.#sights.set(entry.task.id, [{ seq, told: false, cursor: 0 }])
    if (entry.type === 'splice' && isRewind(entry)) return this.#rewind(seq, entry.through)

    const [shown, ends] = [shownBy(entry), endsShownBy(entry)]
    const ids = shown ? [shown.task.id] : ends
    for (const id of ids) {
      const last = this.of(id)
      if (!last) continue
      const cursor = Math.max(last.cursor, shown?.cursor ?? 0)
      this.#sights.get(id)?.push({ seq, told: last.told || ends.includes(id), cursor })
    }
    return ids
  }

  /** Makes all output unread, at every point, since a resume has only a task's answer. */
  dropCursors(): void {
    for (const [id, sights] of this.#sights)
      this.#sights.set(
        id,
        sights.map(sight => ({ ...sight, cursor: 0 })),
      )
  }

  /** A task whose start is taken back too is left as it is: the agent does not wait for it. */
  #rewind(seq: number, through: number): string[] {
    const ids: string[] = []
    for (const [id, sights] of this.#sights) {
      const then = sights.findLast(sight => sight.seq <= through)
      if (!then || then === sights.at(-1)) continue
      sights.push({ ...then, seq })
      ids.push(id)
    }
    return ids
  }
}
