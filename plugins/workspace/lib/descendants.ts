import { type ProcessRow, processTable, rowOf, treeIdOf } from './process-table.ts'

/** In this time the system's ids do not go all the way round. */
const recentMs = 1000

/** Finds what a process has started, and remembers it, since a parent's death hides the descent. */
export class Descendants {
  readonly #leader: number
  readonly #treeId: string
  readonly #since: number
  readonly #startedAt = performance.now()
  readonly #known = new Map<number, number>()

  /** `leader` has just been started. All that it starts inherits `treeId`. */
  constructor(leader: number, treeId: string) {
    this.#leader = leader
    this.#treeId = treeId
    this.#since = rowOf(leader)?.started ?? 0
  }

  /** Those alive now. The leader's id counts only if it is still held once the table is read. */
  async find(isUnreaped: () => boolean): Promise<ProcessRow[]> {
    const isRecent = performance.now() - this.#startedAt < recentMs
    const table = await processTable(isRecent ? this.#leader : 0)
    const rows = table.filter(row => row.started >= this.#since)
    const leader = isUnreaped() ? this.#leader : -1
    const found = new Set<ProcessRow>()
    for (const row of rows) {
      const inside = row.group === leader || row.session === leader
      const known = this.#known.get(row.pid) === row.started
      if (inside || known || (await treeIdOf(row)) === this.#treeId) found.add(row)
    }
    // A set's iterator also visits what is added on the way.
    for (const { pid, started } of found) {
      this.#known.set(pid, started)
      for (const row of rows) if (row.parent === pid) found.add(row)
    }
    return [...found]
  }
}
