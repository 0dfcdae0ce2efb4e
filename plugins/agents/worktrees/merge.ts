import { isBinary, maxFileBytes } from 'taploop/kit/tools'
import { type Change, type Current, currentOf } from './changes.ts'
import type { Trees, Version } from './trees.ts'

/** What a merge makes of one file. */
export interface MergedFile extends Change {
  readonly ours: Current
  /** `undefined` removes it. */
  readonly after: Buffer | undefined
  /** Its permission bits, if they change. */
  readonly mode?: number
  readonly hasMarkers?: boolean
}

/** What a merge would do. */
export interface Merge {
  readonly files: readonly MergedFile[]
  /** The changes that stay in the tree, each with the reason. */
  readonly left: readonly { readonly path: string; readonly why: string }[]
}

/** What one call can put before a person, and write or put back whole. */
const [maxFiles, maxBytes] = [500, 20_000_000]
const tooMuch = 'One merge takes no more. Merge again.'
const undoesWork =
  'It only undoes work that was not committed. If that is wanted, change the project yourself.'

const idOf = (version: Version): string => version.slice(7)

/** Git's exit code is the number of conflicts. */
const mergeText = `begin "$1"
cat > "$temp/ours"
{ [[ -z $2 ]] || raw cat-file blob "$2"; } > "$temp/base"
raw cat-file blob "$3" > "$temp/theirs"
cd "$temp"
code=0
raw merge-file -q -L project -L base -L "$4" ours base theirs 2>/dev/null || code=$?
if ((code > 127)); then printf B; elif ((code)); then printf C; else printf M; fi
cat ours`

/**
 * Prints the id of the committed file `$2` with the line ends that git would give it, and whether
 * the tree's file `$4` has none of the changes from that to `$3`.
 */
const compare = `begin "$1"
unfiltered g cat-file --filters --path="$5" "$2" > "$temp/committed"
cd "$temp"
raw cat-file blob "$3" | tee base > both
raw cat-file blob "$4" > theirs
raw hash-object -w committed
if raw merge-file -q both committed theirs && raw merge-file -q both base committed &&
  [[ $(raw hash-object both) == "$4" ]]; then echo lacks; fi 2>/dev/null`

/** Works out a three-way merge with the project as it is now. Touches nothing. */
export async function planMerge(
  trees: Trees,
  name: string,
  changes: readonly Change[],
  signal: AbortSignal,
): Promise<Merge> {
  const files: MergedFile[] = []
  const left: Merge['left'][number][] = []
  const blobs = await blobsOf(trees, name, changes, signal)
  let size = 0
  for (const change of changes) {
    signal.throwIfAborted()
    const file = files.length >= maxFiles || size > maxBytes ? tooMuch : await mergeFile(change)
    if (typeof file === 'string') left.push({ path: change.path, why: file })
    else {
      files.push(file)
      size += Math.max(file.after?.length ?? 0, file.ours.bytes?.length ?? 0)
    }
  }
  return { files, left }

  async function mergeFile(change: Change): Promise<MergedFile | string> {
    const { path, theirs, wentBack } = change
    if (path.includes('\ufffd')) return 'Its name is not UTF-8.'
    const { committed, lacksWork } = await withCommitted(change)
    if (theirs === committed || theirs === change.committed) return undoesWork
    // What the tree did since then is merged, and the uncommitted work counts as the project's.
    const base = wentBack ? (committed ?? '') : change.base
    // That may be meant or not, so each difference is shown as a conflict.
    const isDoubted = lacksWork && !wentBack
    if (![base, theirs].every(each => /^(100|$)/.test(each))) return 'It is, or was, a link.'
    const ours = await currentOf(trees, path)
    if (!ours)
      return 'The project has a folder, a link or a very large file in its place or on its way.'
    const isUntouched = !isDoubted && idOf(ours.version) === idOf(base)
    if (!theirs)
      return isUntouched
        ? { ...change, ours, after: undefined }
        : 'Conflict: deleted in the work tree, and changed in the project.'
    if (base && !ours.bytes)
      return 'Conflict: changed in the work tree, and deleted in the project.'
    const blob = blobs.get(idOf(theirs)) ?? tooMuch
    if (typeof blob === 'string') return blob

    const file = { ...change, ours, mode: modeAfter(base, theirs, ours) }
    if (isUntouched || !ours.bytes || blob.equals(ours.bytes)) return { ...file, after: blob }
    if (idOf(theirs) === idOf(base)) return { ...file, after: ours.bytes }
    const binary = 'Conflict: both sides changed it, and it is not text.'
    if (isBinary(blob) || isBinary(ours.bytes)) return binary
    const args = [trees.format, isDoubted ? '' : idOf(base), idOf(theirs), name]
    const output = await trees.run(mergeText, name, { args, input: ours.bytes, signal })
    const kind = output.toString('latin1', 0, 1)
    return kind === 'B' ? binary : { ...file, after: output.subarray(1), hasMarkers: kind === 'C' }
  }

  async function withCommitted({ path, committed, base, theirs }: Change) {
    const versions = [committed ?? '', base, theirs]
    if (!committed || !versions.every(each => each.startsWith('100'))) return { committed }
    const args = [trees.format, ...versions.map(idOf), path]
    const [id, lacks] = String(await trees.run(compare, name, { args, signal })).split('\n')
    return {
      committed: `${committed.slice(0, 6)} ${id}`,
      lacksWork: lacks === 'lacks' && id !== idOf(base),
    }
  }
}

/** Git knows only whether a file can be run. */
function modeAfter(base: Version, theirs: Version, { mode = 0o644 }: Current): number | undefined {
  const runs = theirs.startsWith('100755')
  if (runs === base.startsWith('100755') || runs === Boolean(mode & 0o100)) return undefined
  return runs ? mode | ((mode & 0o444) >> 2) : mode & ~0o111
}

/** The tree's contents by id, as many as one merge takes, or why one cannot be had. */
async function blobsOf(
  trees: Trees,
  name: string,
  changes: readonly Change[],
  signal: AbortSignal,
): Promise<Map<string, Buffer | string>> {
  const catFile = (option: string, ids: readonly string[]): Promise<Buffer> =>
    trees.run('begin "$1"; raw cat-file "$2"', name, {
      args: [trees.format, option],
      input: Buffer.from(ids.map(id => `${id}\n`).join('')),
      signal,
    })
  const blobs = new Map<string, Buffer | string>()
  const sizes = new Map<string, number>()
  let total = 0
  const listed = await catFile(
    '--batch-check',
    changes.flatMap(({ theirs }) => idOf(theirs) || []),
  )
  for (const [, id = '', digits] of listed.toString().matchAll(/^(\w+) blob (\d+)$/gm)) {
    const size = Number(digits)
    if (size > maxFileBytes) blobs.set(id, `It has over ${maxFileBytes} bytes.`)
    else if (total <= maxBytes && !sizes.has(id)) {
      sizes.set(id, size)
      total += size
    }
  }
  const contents = await catFile('--batch', [...sizes.keys()])
  let at = 0
  for (const [id, size] of sizes) {
    at = contents.indexOf(10, at) + 1
    blobs.set(id, Buffer.from(contents.subarray(at, at + size)))
    at += size + 1
  }
  return blobs
}
