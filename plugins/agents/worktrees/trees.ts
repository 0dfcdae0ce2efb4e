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

/** A file as git knows it, such as `100644 e69de29…`. Empty where there is none. */
export type Version = string

/** One merge of one file. */
export interface Merged {
  /** The tree's version that the merge started from, and the one that it brought. */
  readonly from: Version
  readonly to: Version
  /** The project's version that it replaced, if any. Should that come back, it was taken back. */
  readonly replaced?: Version
}

/** What is stored of a work tree, beside it. */
export interface Tree {
  readonly version: 1
  readonly name: string
  readonly description: string
  readonly project: string
  readonly session: string
  /** The id of the project's files as they were when it was made. */
  readonly base: string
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
      base: text,
    },
    merged: {
      type: 'array',
      items: objectSchema(
        { path: text, from: text, to: text, replaced: text },
        'path',
        'from',
        'to',
      ),
    },
  },
  ...['version', 'name', 'description', 'project', 'session', 'base', 'merged'],
)

const survey = String.raw`printf '%s\0' "$(cd "$(g rev-parse --git-common-dir)" && { pwd -W 2>/dev/null || pwd -P; })" \
  "$(g rev-parse --show-object-format)" "$(g check-ignore . || :)"`

/** The tree has the project's commit, and its files as they are. The index is kept for its times. */
const make = String.raw`commit=$(g rev-parse -q --verify 'HEAD^{commit}' ||
  g -c user.name=Taploop -c user.email=taploop@localhost commit-tree --no-gpg-sign -m Empty "$(g mktree </dev/null)")
mkdir -p -m 700 "$(dirname "$tree")"
g worktree add -q -f -f --detach --no-checkout --lock --reason 'An agent works here. See /worktrees in Taploop.' "$tree" "$commit" </dev/null
own read-tree HEAD
rm -rf "$state"
mkdir -p "$state/objects/info" "$3"
printf '%s\n' "$2/objects" > "$state/objects/info/alternates"
begin "$1"
submodule() { [[ $1 == */ ]] || mkdir -p "$tree/$1"; }
{ g ls-files -z; cat; } | files submodule | raw update-index -z --add --replace --stdin
raw write-tree
cd "$tree"
raw checkout-index -a -u -f
cp -p "$temp/index" "$state/index"`

/** The record goes first, so that half a tree is never taken for work that deletes files. */
const remove = `rm -f "$state/tree.json"
[[ -d $tree ]] && chmod -R u+w "$tree" || :
rm -rf "$tree" "$state"
g worktree remove -f -f "$tree" 2>/dev/null || :`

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

  /** `keeps` picks, among the files that git neither tracks nor ignores, those to take along. */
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
    try {
      const base = await this.run(make, name, {
        args: [this.format, this.#common, root],
        input,
        signal,
      })
      await this.save({ version: 1, ...facts, project, base: base.toString().trim(), merged: [] })
    } catch (error) {
      await this.remove(name).catch(() => {})
      throw error
    }
  }

  /** This repository's tree of that name, if it is still there. */
  async find(name: string): Promise<Tree | undefined> {
    const { workspace } = this
    if (!/^[a-z\d-]+$/.test(name)) return undefined
    const file = this.#recordOf(name)
    if (!(await workspace.stat(file)) || !(await workspace.stat(this.placeOf(name).top)))
      return undefined
    try {
      const tree: Tree = JSON.parse(
        new TextDecoder().decode(await workspace.read(file, 50_000_000)),
      )
      if (tree?.project !== this.project) return undefined
      const problem =
        schemaProblem(treeSchema, tree) ??
        (/^[\da-f]+$/.test(tree.base) ? undefined : '"base" is no id')
      if (problem) throw new Error(problem)
      return { ...tree, name }
    } catch (error) {
      throw new TaploopError(
        'worktree_failed',
        `${file} is damaged, or from a later release: ${messageOf(error)}. The files are still in ${this.placeOf(name).top}.`,
      )
    }
  }

  /** The names that may be of its trees. The folder holds other repositories' too. */
  async list(): Promise<string[]> {
    const names = (await this.workspace.stat(this.#folder))
      ? await this.workspace.list(this.#folder)
      : []
    return names.filter(name => !name.endsWith('.state')).sort()
  }

  save(tree: Tree): Promise<void> {
    return this.workspace.write(this.#recordOf(tree.name), Buffer.from(JSON.stringify(tree)))
  }

  async remove(name: string): Promise<void> {
    await this.run(remove, name)
  }

  #recordOf(name: string): string {
    return join(`${this.placeOf(name).top}.state`, 'tree.json')
  }
}
