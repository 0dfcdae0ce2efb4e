import { dirname } from 'node:path'
import type { ActiveAgent } from 'taploop'
import { type ChangeMarks, type FileState, inOrder } from 'taploop/kit'
import { liesIn, upTo } from 'taploop/kit/workspace'
import { modeOf, type Snapshot, withMode } from './contents.ts'
import type { Effects, WritingCommand } from './effects.ts'
import { hiddenAmong, isHidden, showsSecret } from './secrets.ts'
import { changing, type Setup } from './setup.ts'
import { leadsTo, takeSnapshot } from './snapshot.ts'
import { watch, watcherOf } from './watcher.ts'

/** A file that is being changed. */
export interface Target {
  /** Its real path. */
  readonly path: string
  /** The path that was named, if that is another. */
  readonly via?: string
  readonly secret: boolean
  /** A revert is changing it, and all that a revert overwrites must be kept. */
  readonly restoring?: boolean
}

/**
 * Runs a call that may change these files, once they are stored as they are. It begins and ends
 * its changes in order with the session's other calls and its restores.
 */
export async function recordAround<Value>(
  setup: Setup,
  { paths, command }: Effects,
  agent: ActiveAgent,
  run: () => Promise<Value>,
): Promise<Value> {
  const running = setup.main.state(changing)
  const begun: Target[] = []
  const begin = (named: readonly string[]): Promise<void> =>
    inOrder(setup, async () => {
      for (const target of await targetsOf(setup, named, agent)) {
        const { path } = target
        await watcherOf(setup)?.catchUp(path)
        const change = running.get(path) ?? { calls: 0 }
        if (change.calls === 0) {
          change.before = await takeSnapshot(setup, path)
          await recordBefore(setup, target, change.before)
        }
        change.calls++
        running.set(path, change)
        begun.push(target)
      }
      agent.signal.throwIfAborted()
    })
  try {
    await begin(paths)
    if (!command) return await run()
    const runCommand = async (): Promise<Value> => {
      await begin(await unwatchedOf(setup, command, agent))
      return run()
    }
    return await (watch(setup)?.around(command, agent, runCommand) ?? runCommand())
  } finally {
    // A store that fails here fails the turn, and must not hide that the call has run.
    for (const target of begun)
      await inOrder(setup, () => end(setup, target, command)).catch(() => {})
  }
}

/** Logs a file as it is before a change. */
export async function recordBefore(setup: Setup, target: Target, now: Snapshot): Promise<void> {
  const state = await keep(setup, target, now)
  await setup.contents.flush()
  await setup.main.append({ type: 'checkpoint.before', path: target.path, via: target.via, state })
}

/** Logs a file as a change has left it. */
export async function recordAfter(
  setup: Setup,
  target: Target,
  now: Snapshot,
  { uncertain, relinked, presumed, before }: ChangeMarks & { readonly before?: Snapshot } = {},
): Promise<void> {
  const state = await keep(setup, target, now, before)
  const { path } = target
  watcherOf(setup)?.edited(path, state)
  await setup.contents.flush()
  const marks = { uncertain, relinked, presumed }
  await setup.main.append({ type: 'checkpoint.after', path, state, ...marks })
}

/**
 * The files of the workspace that a line names and no look follows, such as ignored ones. There are
 * none if it copies a secret, since only a look would know the copy for one.
 */
async function unwatchedOf(
  setup: Setup,
  { written, copied, moves }: WritingCommand,
  agent: ActiveAgent,
): Promise<string[]> {
  const { workspace } = setup
  const watcher = watcherOf(setup)
  const typeAt = async (path: string): Promise<string | undefined> =>
    (await workspace.stat(path).catch(() => undefined))?.type
  const files: string[] = []
  // One end of a move may be a folder, and to undo only the other would lose a file.
  for (const path of moves ? [] : written) {
    if (!liesIn(workspace.root, path) || watcher?.sees(path)) continue
    const type = await typeAt(path)
    const isNew = !type && !watcher?.isComplete && (await typeAt(dirname(path))) === 'folder'
    if (type === 'file' || isNew) files.push(path)
  }
  const sources = files.length > 0 ? copied : []
  return (await hiddenAmong(setup, sources, workspace.root, agent)).size > 0 ? [] : files
}

async function targetsOf(
  setup: Setup,
  paths: readonly string[],
  agent: ActiveAgent,
): Promise<Target[]> {
  const targets = new Map<string, Target>()
  for (const named of paths) {
    // The call will fail on the same path, in its own words.
    const path = await setup.workspace.realPath(named).catch(() => undefined)
    const info = path && (await setup.workspace.stat(path).catch(() => undefined))
    if (!path || (info && info.type === 'other') || targets.has(path)) continue
    const via = named === path ? undefined : named
    const secret = await isHidden(setup, via ? [path, via] : [path], agent, { areReal: !via })
    targets.set(path, { path, via, secret })
    for (const folder of info || !setup.workspace.disk ? [] : upTo(dirname(path), '')) {
      if (await setup.workspace.stat(folder).catch(() => true)) break
      targets.set(folder, { path: folder, secret: false })
    }
  }
  return [...targets.values()]
}

async function end(setup: Setup, target: Target, command: Effects['command']): Promise<void> {
  const { main, workspace } = setup
  const watcher = watcherOf(setup)
  const { path, via } = target
  const change = main.state(changing).get(path)
  if (!change) return
  // A file that the command has moved here would be gone from both places after a rewind.
  const isFollowed = watcher?.isComplete && (!command?.moves || watcher.sees(path))
  if (command && !command.spelledOut && !isFollowed) change.uncertain = true
  if (--change.calls > 0) return
  main.state(changing).delete(path)
  const now = change.left ? { state: change.left } : await takeSnapshot(setup, path)
  await recordAfter(setup, target, now, change)
  if (via && !(await leadsTo(workspace, via, path)))
    await main.append({ type: 'checkpoint.gap', kind: 'link', subject: via })
}

/** The state to log for a snapshot, whose bytes are stored by the next flush. */
export async function keep(
  { contents, main }: Setup,
  { path, secret, restoring = false }: Target,
  { state, bytes }: Snapshot,
  before?: Snapshot,
): Promise<FileState> {
  if (!bytes) return state
  const kept =
    secret || showsSecret(main, path, bytes)
      ? contents.keepSecret(bytes, restoring)
      : await contents.add(bytes, restoring ? -Infinity : 0, before)
  return withMode(kept, modeOf(state))
}
