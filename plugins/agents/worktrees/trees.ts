import { join, relative } from 'node:path'
import { messageOf, TaploopError } from 'taploop'
import {
  type AgentWorktree,
  canRun,
  objectSchema,
  schemaProblem,
  type WorkspaceService,
  worktreesFolder,
} from 'taploop/kit'
import { repositoryRoot } from 'taploop/kit/workspace'
import { fieldsOf, git, type Run } from './git.ts'
import { Holds } from './holds.ts'

/** A file as git knows it, such as `100644 e69de29…`. Empty where there is none. */
export type Version = string

/** One merge of one file. */
export interface Merged {
  /** The tree's version that the merge started from, and the one that it brought. */
  readonly from: Version
  readonly to: Version
  /** The project's version that it replaced, if any. Should that come back, it was taken back. */
  readonly replaced?: Version
  /** In epoch milliseconds. */
  readonly time: number
}

/** What is stored of a work tree, beside it. */
export interface Tree {
  readonly version: 1
  readonly name: string
  readonly description: string
  readonly project: string
  readonly session: string
  /** The id of the project's files as they were when it was made. Empty until then. */
  readonly base: string
  /** Set while its files are being written. No agent has worked on those. */
  readonly isUnfinished?: true
  /** By path, oldest first. */
  readonly merged: readonly (Merged & { readonly path: string })[]
}

const text = { type: 'string' }
const treeSchema = objectSchema(
  {
    ...{
      version: { enum: [1] },
      name: text,
      description: text,
      project: text,
      session: text,
      // No longer written.
      usedBy: text,
      base: text,
      isUnfinished: { enum: [true] },
    },
    merged: {
      type: 'array',
      items: objectSchema(
        { path: text, from: text, to: text, replaced: text, time: { type: 'number' } },
        ...['path', 'from', 'to', 'time'],
      ),
    },
  },
  ...['version', 'name', 'description', 'project', 'session', 'base', 'merged'],
)

const survey = String.raw`printf '%s\0' "$(cd "$(g rev-parse --git-common-dir)" && { pwd -W 2>/dev/null || pwd -P; })" \
  "$(g rev-parse --show-object-format)" "$(g check-ignore . || :)"`

/** Sets aside what a removed tree of this name has left for a rewind. */
const reserve = `mkdir -p -m 700 "$(dirname "$tree")"
if [[ -e $state/tree.json ]]; then mv "$state" "$tree-$1.state"; else rm -rf "$state"; fi
mkdir "$state"`

/** An empty tree at the project's commit. */
const add = `commit=$(g rev-parse -q --verify 'HEAD^{commit}' || commit -m Empty "$(g mktree </dev/null)")
g worktree add -q -f -f --detach --no-checkout --lock --reason 'An agent works here. See /worktrees in Taploop.' "$tree" "$commit" </dev/null
own read-tree HEAD`

/**
 * The tree's `HEAD` gets its first files, so that `git reset --hard` there undoes only the agent's
 * work. A file with a filter, as of LFS, cannot be compared, and goes by the user's index. The
 * index is kept for its times, and the uncommitted changes to tell whether git has undone them.
 */
const checkOut = `unfiltered g diff-index -z --name-only --ignore-submodules "$commit" -- > "$temp/touched"
cd "$tree"
raw checkout-index -a -u -f
differing() { raw diff-index --cached -z --name-only --ignore-submodules --diff-filter="$1" "$commit" --; }
differing D | own update-index -z --force-remove --stdin
{ differing A; cat "$temp/touched"; own ls-files -z ':(attr:!filter)'; } | files : |
  unfiltered own update-index -z --add --replace --stdin
first=$(unfiltered own write-tree)
[[ $first == "$(own rev-parse "$commit^{tree}")" ]] ||
  own update-ref HEAD "$(cd "$OLDPWD"; commit -p "$commit" -m "The user's uncommitted work" "$first")"
{ echo "$commit $(own rev-parse HEAD)"; own diff-tree -r -z --no-renames "$commit" HEAD --; } > "$state/uncommitted-v1"
cp -p "$temp/index" "$state/index"`

/** The project's files as they are. What the commit lacks is packed, since git may prune it. */
const make = String.raw`${add}
mkdir -p "$state/objects/info" "$state/objects/pack" "$3"
printf '%s\n' "$2/objects" > "$state/objects/info/alternates"
begin "$1"
submodule() { [[ $1 == */ ]] || mkdir -p "$tree/$1"; }
{ g ls-files -z; cat; } | files submodule | raw update-index -z --add --replace --stdin
base=$(raw write-tree)
printf '%s\n' "$base" "^$commit^{tree}" |
  raw pack-objects -q --revs --window=0 "$state/objects/pack/pack" >/dev/null
echo "$base"
${checkOut}`

/** A removed tree's first files, with the versions on its input. */
const remake = `${add}
begin "$1"
raw read-tree "$2"
raw update-index -z --index-info
${checkOut}`

/** By one move, so that half a tree is never taken for work that deletes files. `$1` keeps its state. */
const remove = `gone=$(mktemp -d "$tree.gone.XXXXXX")
[[ ! -e $tree ]] || mv "$tree" "$gone"
g worktree remove -f -f "$tree" 2>/dev/null || :
if [[ -n $1 ]]; then rm -f "$state/index"; elif [[ -e $state ]]; then mv "$state" "$gone"; fi`

/** Also ends what an earlier sweep had no time for. A rewind may call for a state for 30 days. */
const sweep = `cd "$1"
{ find . -maxdepth 1 -name '*.state' -mtime +29; printf '%s\\n' ./*.gone.??????; } | while IFS= read -r old; do
  [[ $old == *.state && -e \${old%.state} ]] || rm -rf "$old" || { chmod -R u+w "$old"; rm -rf "$old"; }
done`

/** Points a tree at its repository in `$2`, unless `$1` is still one of that repository's folders. */
const relink = String.raw`[[ $(g worktree list --porcelain) != *"worktree $1"$'\n'* ]] || exit 0
rm -f "$tree/.git"
printf 'gitdir: %s\n' "$2/worktrees/$3" > "$tree/.git"
printf '%s\n' "$tree/.git" > "$2/worktrees/$3/gitdir"
printf '%s\n' "$2/objects" > "$state/objects/info/alternates"
echo moved`

/** More are an install that is not ignored, or a whole home folder. */
const maxUntracked = 20_000

const unavailable = (why: string): TaploopError =>
  new TaploopError(
    'worktree_unavailable',
    `No work tree can be made: ${why}. Do without isolation.`,
  )

/** The work trees of the repository that a workspace lies in, from all sessions. */
export class Trees {
  readonly workspace: WorkspaceService
  /** The top of the repository. */
  readonly project: string
  /** The hash that names its objects. */
  readonly format: string
  readonly holds: Holds
  readonly #common: string
  readonly #folder: string

  private constructor(
    workspace: WorkspaceService,
    project: string,
    format: string,
    common: string,
    folder: string,
  ) {
    this.workspace = workspace
    this.project = project
    this.format = format
    this.holds = new Holds(workspace)
    this.#common = common
    this.#folder = folder
  }

  static async of(workspace: WorkspaceService, home: string | undefined): Promise<Trees> {
    const { root } = workspace
    if (!canRun(workspace, 'bash')) throw unavailable('this workspace runs no commands')
    const project = await repositoryRoot(workspace)
    if (!project) throw unavailable(`${root} is not in a git repository`)
    const [common = '', format = '', ignored] = fieldsOf(
      await git(workspace, survey, { cwd: root }),
    )
    if (ignored && root !== project) throw unavailable(`the repository ${project} ignores ${root}`)
    // A sandbox or another machine does not see the home folder.
    const folder = await workspace.realPath(
      join((workspace.local && home) || common, worktreesFolder),
    )
    return new Trees(workspace, project, format, common, folder)
  }

  placeOf(name: string): AgentWorktree {
    const { project, workspace } = this
    const top = join(this.#folder, name)
    return { name, top, root: join(top, relative(project, workspace.root)), project }
  }

  /** Runs a script about a tree, by default at the top of the project. */
  run(script: string, name: string, run: Partial<Run> = {}): Promise<Buffer> {
    return git(this.workspace, script, { cwd: this.project, tree: this.placeOf(name).top, ...run })
  }

  /**
   * `keeps` picks, among the files that git neither tracks nor ignores, those to take along. The
   * tree is held until `signal` aborts.
   */
  async make(
    facts: Pick<Tree, 'name' | 'description' | 'session'>,
    keeps: (paths: string[]) => Promise<readonly string[]>,
    signal: AbortSignal,
  ): Promise<void> {
    const { name } = facts
    const { project } = this
    const { top, root } = this.placeOf(name)
    if (await this.workspace.stat(top)) throw unavailable(`${top} is in the way`)
    // As bytes, since a name need not be UTF-8.
    const untracked = fieldsOf(
      await this.run('g ls-files -zo --exclude-standard', name, { signal }),
      'latin1',
    )
    if (untracked.length > maxUntracked)
      throw unavailable(
        `${project} has over ${maxUntracked} files that git neither tracks nor ignores`,
      )
    const pathOf = (bytes: string): string => join(project, Buffer.from(bytes, 'latin1').toString())
    const kept = new Set(await keeps(untracked.map(pathOf)))
    const input = Buffer.from(
      untracked
        .filter(each => kept.has(pathOf(each)))
        .map(each => `${each}\0`)
        .join(''),
      'latin1',
    )
    await this.run(reserve, name, { args: [Date.now().toString(36)] })
    const tree: Tree = { version: 1, ...facts, project, base: '', merged: [] }
    try {
      await this.holds.take(top, signal)
      // First, so that a crash leaves nothing that `find` does not know of.
      await this.save({ ...tree, isUnfinished: true })
      const base = await this.run(make, name, {
        args: [this.format, this.#common, root],
        input,
        signal,
      })
      await this.save({ ...tree, base: base.toString().trim() })
    } catch (error) {
      await this.remove({ name }).catch(() => {})
      throw error
    }
  }

  /** Brings back the files of a removed tree, as they were when it was last merged. */
  async remake(tree: Tree): Promise<void> {
    const { name, base, merged } = tree
    const lines = merged.map(({ path, to }) => `${to || `0 ${base}`}\t${path}\0`)
    const input = Buffer.from(lines.join(''))
    const { top } = this.placeOf(name)
    try {
      await this.holds.take(top, new AbortController().signal)
      await this.save({ ...tree, isUnfinished: true })
      await this.run(remake, name, { args: [this.format, base], input })
      await this.save({ ...tree, isUnfinished: undefined })
    } catch (error) {
      await this.remove({ name })
      throw error
    } finally {
      await this.holds.release(top)
    }
  }

  /** This repository's tree of that name, if it is still there. One that a crash left half made goes. */
  async find(name: string): Promise<Tree | undefined> {
    const isThere = /^[a-z\d-]+$/.test(name) && (await this.workspace.stat(this.placeOf(name).top))
    if (!isThere) return undefined
    // Asked first, since a tree is whole before its maker lets go.
    const isHeld = await this.isHeld(name)
    const tree = await this.stored(name)
    if (!tree?.isUnfinished || isHeld) return tree
    await this.remove(tree)
    return undefined
  }

  /** Whether any session is making this tree, or has an agent at work in it. */
  isHeld(name: string): Promise<boolean> {
    return this.holds.isHeld(this.placeOf(name).top)
  }

  /** The same, also if it was merged and removed. */
  async stored(name: string): Promise<Tree | undefined> {
    const { workspace, project } = this
    const file = this.#recordOf(name)
    if (!(await workspace.stat(file))) return undefined
    try {
      const found: Tree = JSON.parse(
        new TextDecoder().decode(await workspace.read(file, 50_000_000)),
      )
      const hasMoved = found?.project !== project
      if (hasMoved && !(await this.#relinked(name, found.project))) return undefined
      const tree = { ...found, name, project }
      const problem =
        schemaProblem(treeSchema, tree) ??
        (/^[\da-f]*$/.test(tree.base) ? undefined : '"base" is no id')
      if (problem) throw new Error(problem)
      if (hasMoved) await this.save(tree)
      return tree
    } catch (error) {
      throw new TaploopError(
        'worktree_failed',
        `${file} is damaged, or from a later release: ${messageOf(error)}. The files are still in ${this.placeOf(name).top}.`,
      )
    }
  }

  /** Takes a tree over if this repository has moved here from `old`. */
  async #relinked(name: string, old: string): Promise<boolean> {
    const { workspace } = this
    if (!(await workspace.stat(join(this.#common, 'worktrees', name)))) return false
    if (await workspace.stat(join(old, '.git'))) return false
    return (await this.run(relink, name, { args: [old, this.#common, name] })).length > 0
  }

  /** The names that may be of its trees, removed ones too. The folder holds other repositories'. */
  async list(): Promise<string[]> {
    const names = (await this.workspace.stat(this.#folder))
      ? await this.workspace.list(this.#folder)
      : []
    return names.flatMap(name => /^([a-z\d-]+)\.state$/.exec(name)?.[1] ?? []).sort()
  }

  save(tree: Tree): Promise<void> {
    return this.workspace.write(this.#recordOf(tree.name), Buffer.from(JSON.stringify(tree)))
  }

  /** What was `merged` from it can be brought back. */
  async remove(
    { name, merged = [] }: Pick<Tree, 'name'> & Partial<Tree>,
    { sweeps = true } = {},
  ): Promise<void> {
    await this.holds.release(this.placeOf(name).top)
    await this.run(remove, name, { args: merged.length > 0 ? ['keep'] : [] })
    if (sweeps) await this.sweep()
  }

  /** Deletes the files of removed trees, which is the slow part. What it cannot, the next one tries. */
  async sweep(): Promise<void> {
    await this.run(sweep, '', { args: [this.#folder] }).catch(() => {})
  }

  #recordOf(name: string): string {
    return join(`${this.placeOf(name).top}.state`, 'tree.json')
  }
}
