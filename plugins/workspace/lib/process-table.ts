import { execFile } from 'node:child_process'
import { closeSync, existsSync, openSync, readdirSync, readFileSync, readSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { promisify } from 'node:util'
import { treeVariable } from './environment.ts'
import { ifPossible } from './errors.ts'
import { runSyncYielding } from './run-sync.ts'

/** A live process. Its id and start together name it for good; the id alone may be reused. */
export interface ProcessRow {
  readonly pid: number
  readonly parent: number
  readonly group: number
  /** Only Linux tells. */
  readonly session?: number
  readonly started: number
}

const linux = process.platform === 'linux'

/** The table is the machine's, so sessions share readings: else n closing at once would cost n². */
let reading: Promise<void> = Promise.resolve()
let next: Promise<readonly ProcessRow[]> | undefined
let wanted: number[] = []
const treeIds = new WeakMap<ProcessRow, Promise<string | undefined>>()

/**
 * Every live process that the system shows, from a reading that starts after this call. Given the id
 * of one that has only just started, it may leave out older ones.
 */
export function processTable(since = 0): Promise<readonly ProcessRow[]> {
  wanted.push(since)
  if (next) return next
  next = reading.then(() => {
    const ids = wanted
    wanted = []
    next = undefined
    return linux ? tableFromProc(ids) : tableFromPs()
  })
  const done = (): void => {}
  reading = next.then(done, done)
  return next
}

/** The id that the system gave out last, and how many processes it had made. `NaN` if unknown. */
export interface Moment {
  readonly id: number
  readonly forks: number
}

export const currentMoment = (): Moment => ({ forks: forksSoFar(), id: latestId() })

export const forksSince = ({ forks }: Moment): number => forksSoFar() - forks

const latestId = (): number => numberIn('/proc/loadavg', / (\d+)$/m)
const forksSoFar = (): number => numberIn('/proc/stat', /^processes (\d+)$/m)

/** A system that only imitates Linux says 0. */
function numberIn(file: string, pattern: RegExp): number {
  const text = linux ? ifPossible(() => readFileSync(file, 'latin1')) : undefined
  return Number(pattern.exec(text ?? '')?.[1]) || Number.NaN
}

/** Linux hands ids out in rising order, until it starts again from the bottom. */
function idsSince(ids: readonly number[]): number[] {
  const [lowest, latest] = [Math.min(...ids), latestId()]
  if (!ids.every(id => id > 0 && id <= latest && latest - id < 1000))
    return readdirSync('/proc').map(Number).filter(Boolean)
  const range = Array.from({ length: latest - lowest + 1 }, (_, index) => lowest + index)
  return range.filter(pid => existsSync(`/proc/${pid}`))
}

async function tableFromProc(since: readonly number[]): Promise<ProcessRow[]> {
  const rows: ProcessRow[] = []
  const pids = await runSyncYielding(() => idsSince(since))
  for (let start = 0; start < pids.length; start += 100) {
    const batch = pids.slice(start, start + 100)
    rows.push(...(await runSyncYielding(() => batch.flatMap(pid => rowOf(pid) ?? []))))
  }
  return rows
}

/** One process as it is right now, on Linux. */
export function rowOf(pid: number): ProcessRow | undefined {
  try {
    const line = statusOf(pid)
    const fields = line.slice(line.lastIndexOf(')') + 2).split(' ', 36)
    // A thread has an id too, but no signal for its exit.
    if (fields[0] === 'Z' || fields[0] === 'X' || fields[35] === '-1') return undefined
    const at = (index: number): number => Number(fields[index])
    return { pid, parent: at(1), group: at(2), session: at(3), started: at(19) }
  } catch {
    return undefined
  }
}

/** In one read: `readFileSync` makes twice the calls for a file that claims to be empty. */
function statusOf(pid: number): string {
  const file = openSync(`/proc/${pid}/stat`, 'r')
  try {
    const bytes = Buffer.allocUnsafe(1024)
    return bytes.toString('latin1', 0, readSync(file, bytes))
  } finally {
    closeSync(file)
  }
}

/** The id of the tree that a process inherited, if any. Only Linux tells. */
export async function treeIdOf(row: ProcessRow): Promise<string | undefined> {
  if (!linux) return undefined
  const id =
    treeIds.get(row) ??
    readFile(`/proc/${row.pid}/environ`).then(
      environment => {
        const at = environment.indexOf(`${treeVariable}=`)
        const start = at + treeVariable.length + 1
        return at < 0
          ? undefined
          : environment.toString('latin1', start, environment.indexOf(0, at))
      },
      () => undefined,
    )
  treeIds.set(row, id)
  return id
}

/** Whether the id still belongs to that process, as far as the system can say at once. */
export function isCurrent({ pid, started }: ProcessRow): boolean {
  return !linux || rowOf(pid)?.started === started
}

/** The table on systems without /proc. */
export async function tableFromPs(): Promise<ProcessRow[]> {
  const columns = ['pid', 'ppid', 'pgid', 'state', 'lstart'].flatMap(name => ['-o', `${name}=`])
  const options = { env: { LC_ALL: 'C', TZ: 'UTC' }, maxBuffer: 2 ** 26 }
  const { stdout } = await promisify(execFile)('/bin/ps', ['-A', ...columns], options)
  return stdout.split('\n').flatMap(line => {
    const [pid, parent, group, state, ...date] = line.trim().split(/\s+/)
    if (!state || state.startsWith('Z')) return []
    const started = Date.parse(`${date.join(' ')} UTC`)
    return [{ pid: Number(pid), parent: Number(parent), group: Number(group), started }]
  })
}
