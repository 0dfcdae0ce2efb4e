import { dirname } from 'node:path'
import { type ActiveAgent, errorInfo, TaploopError } from 'taploop'
import type { WorkspaceService } from 'taploop/kit'
import { upTo } from 'taploop/kit/workspace'
import { modeOf, type Snapshot, stateOf, withMode } from './contents.ts'
import type { Step } from './plan.ts'
import { keep, recordAfter, recordBefore, type Target } from './recorder.ts'
import { isHidden } from './secrets.ts'
import type { Setup } from './setup.ts'
import { takeSnapshot } from './snapshot.ts'

const ownerWrites = 0o200

interface Move extends Pick<Step, 'ownMode' | 'relinked'> {
  readonly target: Target
  readonly from: Snapshot
  readonly to: Snapshot
  /** Its folder is one of the steps, so the agent has set that folder's mode, or is undoing it. */
  readonly ownFolder: boolean
}

/** Gathers all that the steps need, and returns a function that makes all of them or none. */
export async function prepareSteps(
  setup: Setup,
  steps: readonly Step[],
  agent: ActiveAgent,
): Promise<() => Promise<void>> {
  const { contents } = setup
  const read = contents.reader()
  const moves: Move[] = []
  const paths = new Set(steps.map(({ path }) => path))
  for (const { path, now, to, secret, ownMode, relinked } of inSafeOrder(steps)) {
    const bytes = contents.same(now.state, to) ? now.bytes : await read(to)
    const hidden = secret || (await isHidden(setup, [path], agent))
    const target = { path, secret: hidden, restoring: true }
    const state = bytes ? withMode(stateOf(bytes), modeOf(to)) : to
    const ownFolder = paths.has(dirname(path))
    moves.push({ target, from: now, to: { state, bytes }, ownMode, relinked, ownFolder })
  }

  return async () => {
    const made: Move[] = []
    try {
      // All at once, so that many small files share a blob.
      for (const { target, from } of moves) await keep(setup, target, from)
      for (const each of moves) {
        await move(setup, each, () => made.push(each))
        agent.signal.throwIfAborted()
      }
    } catch (cause) {
      const { code, message } = errorInfo(cause)
      const left = await takeBack(setup, made)
      const state =
        left.length > 0 ? `Only these went back: ${left.join(', ')}` : 'Nothing was changed'
      throw new TaploopError(code, `${message} ${state}.`, { cause })
    }
  }
}

/**
 * Folders are made before what they hold, and go after it. A hard link goes before its file is
 * written, which would change it.
 */
function inSafeOrder(steps: readonly Step[]): Step[] {
  const rank = ({ path, now, to, relinked }: Step): number => {
    if (to.type === 'folder') return -1 / path.length
    if (now.state.type === 'folder') return 1 + 1 / path.length
    return to.type === 'absent' || relinked ? 0 : 1
  }
  return steps.toSorted((a, b) => rank(a) - rank(b))
}

/** Returns the paths that it could not put as they were. */
async function takeBack(setup: Setup, made: readonly Move[]): Promise<string[]> {
  const left = new Set(made.map(({ target }) => target.path))
  for (const { target, from, to, ownFolder } of made.toReversed()) {
    const back = { target, from: to, to: from, ownMode: true, relinked: false, ownFolder }
    await move(setup, back, () => left.delete(target.path)).catch(() => {})
  }
  return [...left]
}

/** Is recorded like any other change, so that it can be undone like one. */
function move(setup: Setup, each: Move, onMade: () => void): Promise<void> {
  const { contents, workspace } = setup
  const { target, from, to } = each
  const { path } = target
  async function work(): Promise<void> {
    await recordBefore(setup, target, from)
    let result = from
    try {
      // Last of all, since a store may be slow and an editor takes no lock.
      const { state } = await takeSnapshot(setup, path)
      // It has its contents already if another name of the same file has gone back.
      const onlyMode = to.state.type !== 'absent' && contents.same(state, to.state)
      if (!onlyMode && !contents.same(state, from.state))
        throw new TaploopError('file_changed', `${path} has just changed. Try again.`)
      const change = (): Promise<void> => put(workspace, each, onlyMode)
      await (each.ownFolder ? whileWritable(workspace, dirname(path), change) : change())
      result = to
      onMade()
    } finally {
      await recordAfter(setup, target, result)
    }
  }
  // The lock of a link is that of its target, which is not changed.
  return from.state.type === 'link' ? work() : workspace.exclusively(path, work)
}

/** Lifts the write protection of a folder for as long as `work` takes. */
async function whileWritable(
  workspace: WorkspaceService,
  path: string,
  work: () => Promise<void>,
): Promise<void> {
  const { disk } = workspace
  const { mode = ownerWrites } = (await workspace.stat(path)) ?? {}
  if (!disk || mode & ownerWrites) return work()
  await disk.setMode(path, mode | ownerWrites)
  await work().finally(() => disk.setMode(path, mode))
}

async function put(
  workspace: WorkspaceService,
  { target: { path }, from, to, ownMode, relinked }: Move,
  onlyMode: boolean,
): Promise<void> {
  const { disk } = workspace
  const [oldMode = ownerWrites, mode] = [modeOf(from.state), modeOf(to.state)]
  if (disk && onlyMode && !relinked && mode !== undefined) return disk.setMode(path, mode)
  const isLocked = ownMode && !(oldMode & ownerWrites)
  // Only the name goes, so that another name of the same file keeps its contents and its mode.
  const losesName = !from.bytes || relinked || (isLocked && !to.bytes)
  if (disk && losesName && from.state.type !== 'absent') await disk.unlink(path)
  else if (from.bytes && !to.bytes) await workspace.remove(path)
  if (to.bytes) {
    const unlocking = isLocked && !losesName ? disk : undefined
    await unlocking?.setMode(path, oldMode | ownerWrites)
    return workspace.write(path, to.bytes, mode).catch(async error => {
      await unlocking?.setMode(path, oldMode)
      throw error
    })
  }
  if (!disk || (to.state.type !== 'link' && to.state.type !== 'folder')) return
  for (const folder of upTo(dirname(path), workspace.root).reverse())
    if (!(await workspace.stat(folder))) await disk.makeFolder(folder)
  if (to.state.type === 'link') return disk.makeLink(path, to.state.target)
  await disk.makeFolder(path)
  if (mode !== undefined) await disk.setMode(path, mode)
}
