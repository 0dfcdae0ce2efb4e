import { dirname, join } from 'node:path'
import type { FileState, Restoration, RewindConflict, RewindGap } from 'taploop/kit'
import { below } from 'taploop/kit/permissions'
import { upTo } from 'taploop/kit/workspace'
import { type Contents, modeOf, type Snapshot, withMode } from './contents.ts'
import type { Setup } from './setup.ts'
import { leadsTo, takeSnapshot } from './snapshot.ts'
import { byFile, type Change, type Turn } from './timeline.ts'

type Reason = RewindConflict['reason']
type Changes = readonly [Change, ...Change[]]

/** A file, link or folder to take from how it is `now` to the state `to`. */
export interface Step {
  readonly path: string
  readonly now: Snapshot
  readonly to: FileState
  /** It was a secret at some time, and stays one. */
  readonly secret: boolean
  /** The agent left it with the permission bits that it has, so being read-only does not keep it. */
  readonly ownMode: boolean
  /** It is to be replaced, since a write would reach the file that it has become a hard link to. */
  readonly relinked: boolean
  /** One of its changes is a command's only by its time. */
  readonly presumed: boolean
}

/** What going back means for one path. */
export interface FilePlan {
  readonly path: string
  readonly step?: Step
  readonly conflict?: Reason
  readonly gap?: RewindGap['kind']
}

/** Plans to take files back to before the first of these turns. Writes nothing. */
export async function planFiles(
  setup: Setup,
  turns: readonly Turn[],
  { path: only, alone }: Pick<Restoration, 'path' | 'alone'>,
): Promise<FilePlan[]> {
  const files = [...byFile(turns)].filter(([path, [{ turn }]]) =>
    only ? path === only : !alone || turn === turns[0],
  )
  const outerFirst = files.toSorted(([a], [b]) => a.length - b.length)
  const plans = new Map<string, FilePlan>(files.map(([path]) => [path, { path }]))
  /** Links that a command has put where a folder was. Nothing lies behind them for a rewind. */
  const links = new Set<string>()
  for (const [path, all] of outerFirst) {
    // Only one who names the file takes back what may be the person's work.
    const [first, ...rest] = only ? all : all.filter(({ besideTask }) => !besideTask)
    if (!first) {
      plans.set(path, { path, gap: 'beside_task' })
      continue
    }
    const changes: Changes = [first, ...rest]
    const isBehindLink = links.size > 0 && upTo(dirname(path), '').some(each => links.has(each))
    const now = isBehindLink ? { state: absent } : await snapshotFor(setup, changes)
    if (now.state.type === 'link') links.add(path)
    const plan = await planFile(
      setup,
      changes,
      now,
      isBehindLink,
      only || alone ? turns[0] : undefined,
    )
    plans.set(path, { path, ...plan })
  }
  for (const [path] of outerFirst.reverse()) await keepIfInUse(setup, path, plans)
  return [...plans.values()]
}

const absent = { type: 'absent' } as const

/** A link or a folder that only somebody else has put there is not the agent's to remove. */
async function snapshotFor(setup: Setup, changes: Changes): Promise<Snapshot> {
  const now = await takeSnapshot(setup, changes[0].path)
  const { type } = now.state
  if (type !== 'link' && type !== 'folder') return now
  if (changes.some(({ before, after }) => before.type === type || after?.type === type)) return now
  return { state: { type: 'omitted', why: type === 'link' ? 'link' : 'not_a_file' } }
}

async function planFile(
  setup: Setup,
  all: Changes,
  now: Snapshot,
  isBehindLink: boolean,
  onlyTurn: Turn | undefined,
): Promise<Omit<FilePlan, 'path'>> {
  const { contents } = setup
  // A call that left the file as it was gives no claim on what others did to it afterwards.
  const [first, ...rest] = all.filter(
    ({ before, after }) => !after || !contents.unchanged(before, after),
  )
  if (!first) return {}
  const changes: Changes = [first, ...rest]
  const { path } = first
  const states = changes.flatMap(({ before, after }) => (after ? [before, after] : before))
  const onlyModes = changes.every(({ before, after }) => after && contents.same(before, after))
  const earlier = onlyModes ? now.state : first.before
  // Whoever changed the mode outside of these changes meant it to stay.
  const modeChanged = changes.some(({ before, after = before }) => modeOf(before) !== modeOf(after))
  const keptMode = modeChanged ? undefined : modeOf(now.state)
  const to = withMode(earlier, keptMode ?? modeOf(first.before))
  if (contents.unchanged(now.state, to)) return {}
  if (to.type === 'omitted') return { gap: to.why }
  if (!contents.holds(to)) return { gap: 'secret' }
  if (states.some(state => state.type === 'omitted' && state.why === 'moved'))
    return { gap: 'moved' }

  const ownMode = modeOf(changes.at(-1)?.after ?? absent) === modeOf(now.state)
  const foreign = contents.same(now.state, to)
    ? foreignMode(changes, ownMode)
    : foreignChange(contents, changes, now.state, onlyTurn)
  const conflict = (await displacement(setup, changes, isBehindLink)) ?? foreign
  // What cannot be kept is not overwritten, even by force.
  if (now.state.type === 'omitted') return { conflict, gap: now.state.why }
  const secret = states.some(({ type }) => type === 'secret')
  const isCreated = now.state.type === 'absent' && (to.type === 'file' || to.type === 'secret')
  const relinked = all.some(change => change.relinked)
  const presumed = changes.some(change => change.presumed)
  const step = { path, now, to, secret, ownMode, relinked, presumed }
  return { step, conflict, gap: isCreated ? 'mode' : undefined }
}

/** A folder stays if it holds what does not go, such as ignored files or the person's own. */
async function keepIfInUse(
  { workspace }: Setup,
  path: string,
  plans: Map<string, FilePlan>,
): Promise<void> {
  const step = plans.get(path)?.step
  if (step?.now.state.type !== 'folder' || step.to.type === 'folder') return
  const goes = (name: string): boolean => plans.get(join(path, name))?.step?.to.type === 'absent'
  const names = await workspace.list(path).catch(() => undefined)
  if (names?.every(goes)) return
  // What has a plan is told of by itself.
  const isTold = names?.every(name => plans.has(join(path, name)))
  const gap = step.to.type !== 'absent' ? 'not_a_file' : isTold ? undefined : 'not_empty'
  plans.set(path, { path, gap })
}

/** Whether the recorded path may no longer be the file that the person has in mind. */
async function displacement(
  { workspace }: Setup,
  changes: Changes,
  isBehindLink: boolean,
): Promise<Reason | undefined> {
  const [{ path }] = changes
  const hasLink = changes.some(({ before, after }) => [before.type, after?.type].includes('link'))
  const own = hasLink ? dirname(path) : path
  if (!isBehindLink && !(await leadsTo(workspace, own, own))) return 'link'
  for (const via of new Set(changes.flatMap(({ via }) => via ?? [])))
    if (!(await leadsTo(workspace, via, path))) return 'link'
  const moved = changes.some(({ turn }) => turn.root !== workspace.root)
  return moved && below(workspace.root, path) === undefined ? 'other_folder' : undefined
}

/** Whether somebody else may have set the permission bits, where only those go back. */
function foreignMode(changes: Changes, ownMode: boolean): Reason | undefined {
  if (!ownMode) return 'changed'
  return changes.some(({ uncertain }) => uncertain) ? 'uncertain' : undefined
}

/**
 * Whether the file holds work that is not to be undone. An edit passes on what was in the file
 * before it, so a person's change between two edits still counts. Contents that return mean what
 * they meant the first time, so a change that a revert took out counts no longer.
 */
function foreignChange(
  contents: Contents,
  changes: Changes,
  now: FileState,
  onlyTurn: Turn | undefined,
): Reason | undefined {
  const holds = new Map<string | undefined, Reason | undefined>()
  const reach = (state: FileState, ifNew: Reason | undefined): Reason | undefined => {
    const key = contents.keyOf(state)
    if (key === undefined) return 'changed'
    if (!holds.has(key)) holds.set(key, ifNew)
    return holds.get(key)
  }
  let left = changes[0].before
  let reason = reach(left, undefined)
  for (const { turn, before, after = before, uncertain } of changes) {
    const later = onlyTurn && turn !== onlyTurn ? 'later_turn' : undefined
    reason = reach(after, reach(before, 'changed') ?? (uncertain ? 'uncertain' : later))
    left = after
  }
  return contents.same(now, left) ? reason : 'changed'
}
