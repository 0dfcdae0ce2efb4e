import { dirname } from 'node:path'
import { TaploopError } from 'taploop'
import type { Checkpoint, FileChange, FileDiff, FileState, FileVersions } from 'taploop/kit'
import { holdsSecret } from 'taploop/kit'
import { below } from 'taploop/kit/permissions'
import { isBinary, unifiedDiff } from 'taploop/kit/tools'
import { type Contents, modeOf, type ReadContents } from './contents.ts'
import type { Setup } from './setup.ts'
import { byFile, type Change, type Turn } from './timeline.ts'
import { caughtUp } from './watcher.ts'

/** A file before a turn's first change of it, and after the last. */
interface Span extends FileChange {
  readonly before: FileState
  readonly after: FileState | undefined
}

/** Every checkpoint, oldest first. */
export function listCheckpoints({ timeline, contents }: Setup): Checkpoint[] {
  const standing = timeline.standing()
  const reverts = new Map(
    [...byFile(timeline.turns)].map(([path, changes]) => [path, revertsAmong(changes, contents)]),
  )
  return timeline.turns.map((turn, index) => {
    const { id, seq, time, text, restores } = turn
    const files = spansOf([turn], contents).map(span => {
      const revertedBy = reverts.get(span.path)?.get(id)
      return { ...changeOf(span), ...(revertedBy && { revertedBy }) }
    })
    const rewound = !restores && !standing.has(seq)
    return { id, number: index + 1, time, text, files, rewound, ...(restores && { restores }) }
  })
}

/** A turn whose work a file holds, and those before it. */
interface Layer {
  readonly id: string
  readonly below?: Layer
}

/** For each turn whose change of one file is taken back now, the id of the turn that did so. */
function revertsAmong(changes: readonly Change[], contents: Contents): Map<string, string> {
  const reverts = new Map<string, string>()
  const layersAt = new Map<string | undefined, Layer | undefined>()
  const keyOf = (state: FileState): string => `${contents.keyOf(state)}`
  let top: Layer | undefined
  for (const { turn, before, after } of changes) {
    if (!after || contents.unchanged(before, after)) continue
    // Contents that a revert brings back hold the work that they held before.
    if (!turn.restores || !layersAt.has(keyOf(before))) layersAt.set(keyOf(before), top)
    if (!turn.restores) {
      top = { id: turn.id, below: top }
      if (!contents.same(before, after)) layersAt.set(keyOf(after), top)
    } else if (layersAt.has(keyOf(after))) {
      for (let layer = top; layer; layer = layer.below) reverts.set(layer.id, turn.id)
      top = layersAt.get(keyOf(after))
      for (let layer = top; layer; layer = layer.below) reverts.delete(layer.id)
    }
  }
  return reverts
}

/** The files that a turn changed, or the one at `path`, with their diffs. */
export async function changesOf(setup: Setup, id: string, path?: string): Promise<FileDiff[]> {
  await caughtUp(setup)
  const [turn] = setup.timeline.since(id)
  const only = path === undefined ? undefined : await recordedPath(setup, turn, path)
  const spans = spansOf([turn], setup.contents).filter(span => !only || span.path === only)
  return withDiffs(spans, setup, path => path)
}

/** What these turns changed together. A diff names its file from the workspace's root. */
export function changesOver(setup: Setup, turns: readonly Turn[]): Promise<FileDiff[]> {
  const spans = spansOf(turns, setup.contents)
  return withDiffs(spans, setup, path => below(setup.workspace.root, path) ?? path)
}

async function withDiffs(
  spans: readonly Span[],
  setup: Setup,
  nameOf: (path: string) => string,
): Promise<FileDiff[]> {
  const read = setup.contents.reader()
  const files: FileDiff[] = []
  for (const span of spans) {
    const diff = await diffOf({ ...span, path: nameOf(span.path) }, setup, read)
    files.push({ ...changeOf(span), ...diff })
  }
  return files
}

/** One file as it was before and after a turn. */
export async function versionsOf(setup: Setup, id: string, given: string): Promise<FileVersions> {
  await caughtUp(setup)
  const [turn] = setup.timeline.since(id)
  const path = await recordedPath(setup, turn, given)
  const span = spansOf([turn], setup.contents).find(each => each.path === path)
  if (!span) throw new TaploopError('not_changed', `That turn left ${path} as it was.`)
  const { old, next, omitted } = await bytesOf(span, setup, setup.contents.reader())
  const texts = omitted ? { omitted } : { before: old?.toString(), after: next?.toString() }
  return { path, change: span.change, ...texts }
}

/** The real path under which a turn recorded the file that a client names. */
export async function recordedPath(
  { workspace }: Setup,
  turn: Turn,
  given: string,
): Promise<string> {
  const named = workspace.resolve(given)
  const find = (path: string): string | undefined =>
    turn.changes.findLast(change => change.path === path || change.via === path)?.path
  const path = find(named) ?? find(await workspace.realPath(named))
  if (path) return path
  throw new TaploopError('not_changed', `That turn did not change ${named}. See checkpoint.list.`)
}

function spansOf(turns: readonly Turn[], contents: Contents): Span[] {
  const spans = [...byFile(turns)].flatMap(([path, changes]) => {
    const [{ before }] = changes
    const after = changes.at(-1)?.after
    if (after && contents.unchanged(before, after)) return []
    const beside = changes.every(({ besideTask }) => besideTask) && ({ besideTask: true } as const)
    return { path, before, after, change: kindOf(before, after), ...beside }
  })
  return withoutFolders(spans, ({ before, after }) => [before, after])
}

/** Leaves out each folder that comes or goes with something in it. */
export function withoutFolders<Item extends { readonly path: string }>(
  items: readonly Item[],
  statesOf: (item: Item) => readonly (FileState | undefined)[],
): Item[] {
  const parents = new Set(items.map(({ path }) => dirname(path)))
  const comesOrGoes = (types: readonly unknown[]): boolean =>
    types.includes('folder') && types.includes('absent')
  return items.filter(
    item => !parents.has(item.path) || !comesOrGoes(statesOf(item).map(state => state?.type)),
  )
}

async function diffOf(
  span: Span,
  setup: Setup,
  read: ReadContents,
): Promise<Pick<FileDiff, 'diff' | 'omitted'>> {
  const { before, after } = span
  const { old, next = Buffer.alloc(0), omitted } = await bytesOf(span, setup, read, true)
  if (omitted) return { omitted }
  const [from, to] = [before, after ?? before].map(state => modeOf(state)?.toString(8))
  const modes = from && to && from !== to ? `old mode ${from}\nnew mode ${to}\n` : ''
  const diff = await unifiedDiff(span.path, old, next)
  const removed = span.change === 'removed' && diff.replace(/^\+\+\+ .*/m, '+++ /dev/null')
  return { diff: modes + (removed || diff) }
}

function changeOf({ before: _before, after: _after, ...change }: Span): FileChange {
  return change
}

function kindOf(before: FileState, after: FileState | undefined): FileChange['change'] {
  if (!after) return 'unknown'
  if (before.type === 'absent') return 'created'
  return after.type === 'absent' ? 'removed' : 'changed'
}

async function bytesOf(
  { before, after }: Span,
  { main }: Setup,
  read: ReadContents,
  linksAsText = false,
): Promise<{ old?: Buffer; next?: Buffer; omitted?: FileDiff['omitted'] }> {
  if (!after) return { omitted: 'unfinished' }
  for (const state of [before, after]) {
    if (state.type === 'secret') return { omitted: 'secret' }
    if (state.type === 'omitted') return { omitted: state.why }
    if (state.type === 'folder') return { omitted: 'not_a_file' }
    if (state.type === 'link' && !linksAsText) return { omitted: 'link' }
  }
  const shown = async (state: FileState): Promise<Buffer | undefined> =>
    state.type === 'link' ? Buffer.from(`symbolic link to ${state.target}\n`) : read(state)
  const [old, next] = [await shown(before), await shown(after)]
  // A client may write from these texts, so it must get no placeholder in one.
  if ([old, next].some(bytes => bytes && holdsSecret(main, bytes))) return { omitted: 'secret' }
  return [old, next].some(bytes => bytes && isBinary(bytes)) ? { omitted: 'binary' } : { old, next }
}
