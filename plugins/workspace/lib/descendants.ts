import {
  currentMoment,
  forksSince,
  type Moment,
  type ProcessRow,
  processTable,
  rowOf,
  treeIdOf,
} from './process-table.ts'

/** With so few new processes the system's ids do not go all the way round. */
const fewForks = 1000

/** The ids of all trees' leaders that are not yet reaped. Only descent leads into their sessions. */
const leaders = new Set<number | undefined>()

/** Finds what a process has started, and remembers it, since a parent's death hides the descent. */
export class Descendants {
  readonly #leader: number
  readonly #treeId: string
  readonly #since: number
  readonly #known = new Map<number, number>()
  /** Any that is older is known. */
  #moment: Moment

  /** `leader` has just been started. All that it starts inherits `treeId`. */
  constructor(leader: number, treeId: string) {
    this.#leader = leader
    this.#treeId = treeId
    this.#since = rowOf(leader)?.started ?? 0
    this.#moment = { ...currentMoment(), id: leader }
    leaders.add(leader)
  }

  /** From now on the leader's id may be anybody's. */
  reaped(): void {
    leaders.delete(this.#leader)
  }

  /** Tells it that `find` has since seen all that was alive then, so that it can read less. */
  allFoundUpTo(moment: Moment): void {
    this.#moment = moment
  }

  /** Those alive now. The leader's id counts only if it is still held once the table is read. */
  async find(isUnreaped: () => boolean): Promise<ProcessRow[]> {
    const from = forksSince(this.#moment) < fewForks ? this.#moment.id || 0 : 0
    const table = await processTable(from)
    const rows = table.filter(row => row.started >= this.#since)
    const listed = new Set(rows.map(({ pid }) => pid))
    for (const [pid, started] of this.#known) {
      if (listed.has(pid)) continue
      const row = rowOf(pid)
      if (row?.started === started) rows.push(row)
      else this.#known.delete(pid)
    }
    const leader = isUnreaped() ? this.#leader : -1
    const found = new Set<ProcessRow>()
    for (const row of rows) {
      const inside = row.group === leader || row.session === leader
      const known = this.#known.get(row.pid) === row.started
      if (inside || known) found.add(row)
      // To read the variables of every other tree's processes would cost n² for n trees.
      else if (!leaders.has(row.session) && (await treeIdOf(row)) === this.#treeId) found.add(row)
    }
    // A set's iterator also visits what is added on the way.
    for (const { pid, started } of found) {
      this.#known.set(pid, started)
      for (const row of rows) if (row.parent === pid) found.add(row)
    }
    return [...found]
  }
}
