import { createHash } from 'node:crypto'
import { join } from 'node:path'
import { bufferOf, maxFileBytes } from 'taploop/kit/tools'
import { fieldsOf } from './git.ts'
import type { Tree, Trees, Version } from './trees.ts'

/** A file that a tree has changed since it was made, or last merged. */
export interface Change {
  /** From the top of the repository. */
  readonly path: string
  readonly base: Version
  readonly theirs: Version
  /** Its version in the project's commit, if the tree began with uncommitted work in it. */
  readonly committed?: Version
  /** Whether git in the tree shows that it went back to that commit. */
  readonly wentBack?: boolean
}

/** All that would be lost with a tree. */
export interface Work {
  readonly changes: readonly Change[]
  /** What no merge carries: files that git ignores, repositories within it, and stray commits. */
  readonly others: readonly string[]
}

/** A file of the project as it is now. */
export interface Current {
  readonly version: Version
  readonly bytes?: Buffer
  readonly mode?: number
}

/**
 * Prints four lists, with an empty field between them: what no merge carries, the changes, the
 * uncommitted work that it began with, and the files that git there has not taken back to the
 * project's commit. It copes with a broken `.git`.
 */
const scan = String.raw`begin "$1"
cp -p "$state/index" "$temp/index"
cd "$tree"
commit= start=
read -r commit start 2>/dev/null < "$state/uncommitted-v1" || :
listed() { own ls-files -z --exclude-standard "$@" 2>/dev/null || raw ls-files -z --exclude-standard "$@"; }
other() { [[ -z $(ls -A "./$1") ]] || printf '%s\0' "$1" >&3; }
raw diff-files -z --name-only --diff-filter=D | raw update-index -z --force-remove --stdin
{ { listed -co; raw diff-files -z --name-only --diff-filter=d; } | files other |
  raw update-index -z --add --replace --stdin; } 3>&1
listed -oi --directory --no-empty-directory
own rev-list -g HEAD | own rev-list --ignore-missing --stdin --abbrev-commit --not $start HEAD --branches --tags --remotes |
  while read -r id; do printf 'commit %s\0' "$id"; done || :
printf '\0'
raw diff-index --cached -z --no-renames --no-abbrev "$2"
printf '\0'
[[ -z $start ]] || tail -n +2 "$state/uncommitted-v1"
printf '\0'
own merge-base --is-ancestor "$start" HEAD 2>/dev/null || exit 0
own diff-index --cached -z --name-only --no-renames "$commit" -- || :`

/** What installs and test runs leave behind, and make again. */
const caches = /(^|\/)(node_modules|\.?venv|__pycache__|\.\w*cache|[^/]+\.egg-info)\/$|\.pyc$/

/** Finds what a tree holds that the project does not. */
export async function workOf(
  trees: Trees,
  stored: Tree,
  signal?: AbortSignal,
): Promise<Work & { readonly tree: Tree }> {
  const tree = await withoutUndone(trees, stored)
  const fields = fieldsOf(
    await trees.run(scan, tree.name, { args: [trees.format, tree.base], signal }),
  )
  const lists: string[][] = [[]]
  for (const field of fields)
    if (field) lists.at(-1)?.push(field)
    else lists.push([])
  const [others = [], changed = [], uncommitted = [], kept = []] = lists
  const all = changesIn(changed)
  for (const { path, from, to } of tree.merged)
    all.set(path, { path, base: to, theirs: all.get(path)?.theirs ?? from })
  const stillThere = new Set(kept)
  for (const { path, base: committed } of changesIn(uncommitted).values()) {
    const change = all.get(path)
    if (change) all.set(path, { ...change, committed, wentBack: !stillThere.has(path) })
  }
  const changes: Change[] = []
  for (const change of all.values())
    if (
      change.base !== change.theirs &&
      (await currentOf(trees, change.path))?.version !== change.theirs
    )
      changes.push(change)
  return { tree, changes, others: [...new Set(others)].filter(each => !caches.test(each)) }
}

/** Reads git's raw format of a diff, by path. */
function changesIn(fields: readonly string[]): Map<string, Change> {
  const all = new Map<string, Change>()
  for (let at = 0; at < fields.length; at += 2) {
    const [oldMode, mode, oldId, id] = (fields[at] as string).slice(1).split(' ')
    const path = fields[at + 1] as string
    const [base = '', theirs = ''] = [`${oldMode} ${oldId}`, `${mode} ${id}`].map(each =>
      each.startsWith('000000') ? '' : each,
    )
    all.set(path, { path, base, theirs })
  }
  return all
}

/** Forgets the merges of each file that is again as it was before them, as after `git restore`. */
async function withoutUndone(trees: Trees, tree: Tree): Promise<Tree> {
  const undone = new Set<string>()
  const merged: Tree['merged'][number][] = []
  for (const each of tree.merged) {
    const now = await currentOf(trees, each.path)
    if (now && now.version === each.replaced) undone.add(each.path)
    if (!undone.has(each.path)) merged.push(each)
  }
  if (undone.size === 0) return tree
  await trees.save({ ...tree, merged })
  return { ...tree, merged }
}

/** `undefined` if the project has a folder, a link or a very large file there, or a link on the way. */
export async function currentOf(
  { workspace, project, format }: Trees,
  name: string,
): Promise<Current | undefined> {
  const path = join(project, name)
  try {
    if ((await workspace.realPath(path)) !== path) return undefined
    const info = await workspace.stat(path)
    if (!info) return { version: '' }
    const bytes = bufferOf(await workspace.read(path, maxFileBytes))
    const id = createHash(format).update(`blob ${bytes.length}\0`).update(bytes).digest('hex')
    const { mode = 0o644 } = info
    return { version: `${mode & 0o100 ? '100755' : '100644'} ${id}`, bytes, mode }
  } catch {
    return undefined
  }
}

/** Whether a file still has the conflict markers that a merge of this tree gave it. */
export async function isUnresolved(trees: Trees, { name, merged }: Tree): Promise<boolean> {
  for (const { path } of merged)
    if ((await currentOf(trees, path))?.bytes?.includes(`>>>>>>> ${name}`)) return true
  return false
}

/** Whether a tree can go with nothing lost. */
export function isEmpty({ changes, others }: Work): boolean {
  return changes.length === 0 && others.length === 0
}
