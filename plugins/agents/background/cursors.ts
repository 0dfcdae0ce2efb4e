import type { Entry } from 'taploop'
import { isRewind } from 'taploop/kit'
import { endsShownBy, shownBy } from './records.ts'

/** What the main agent had seen of a task after the entry numbered `seq`. */
export interface ReadPosition {
  readonly seq: number
  readonly told: boolean
  readonly cursor: number
}

/** What the main agent has seen of each task, and had at each point that a rewind may return to. */
export class TaskCursors {
  readonly #positions = new Map<string, ReadPosition[]>()

  of(id: string): ReadPosition | undefined {
    return this.#positions.get(id)?.at(-1)
  }

  /** Returns the ids of the tasks for which the entry has changed something. */
  take(entry: Entry): readonly string[] {
    const { seq } = entry
    if (entry.type === 'task.updated' && !this.#positions.has(entry.task.id))
      this.#positions.set(entry.task.id, [{ seq, told: false, cursor: 0 }])
    if (entry.type === 'splice' && isRewind(entry)) return this.#rewind(seq, entry.through)

    const [shown, ends] = [shownBy(entry), endsShownBy(entry)]
    const ids = shown ? [shown.task.id] : ends
    for (const id of ids) {
      const last = this.of(id)
      if (!last) continue
      const cursor = Math.max(last.cursor, shown?.cursor ?? 0)
      this.#positions.get(id)?.push({ seq, told: last.told || ends.includes(id), cursor })
    }
    return ids
  }

  /** Makes all output unread, at every point, since a resume has only a task's answer. */
  dropCursors(): void {
    for (const [id, positions] of this.#positions)
      this.#positions.set(
        id,
        positions.map(position => ({ ...position, cursor: 0 })),
      )
  }

  /** A task whose start is taken back too is left as it is: the agent does not wait for it. */
  #rewind(seq: number, through: number): string[] {
    const ids: string[] = []
    for (const [id, positions] of this.#positions) {
      const then = positions.findLast(position => position.seq <= through)
      if (!then || then === positions.at(-1)) continue
      positions.push({ ...then, seq })
      ids.push(id)
    }
    return ids
  }
}
