import { basename, dirname, join, relative, sep } from 'node:path'
import { TaploopError } from 'taploop'
import {
  canRun,
  type Findings,
  type PermissionsService,
  type ToolContext,
  type WorkspaceService,
  yieldThread,
} from 'taploop/kit'
import { below } from 'taploop/kit/permissions'
import { fileServices, withSimilarNames, workingFolder } from 'taploop/kit/tools'
import { endlessIgnoreFile } from './ignore-files.ts'
import { listFiles, type Scope } from './list-files.ts'
import { globOf, narrowingArgs } from './patterns.ts'
import { type Hit, type Runner, ripgrep } from './ripgrep.ts'

/** One call of a search tool. */
export interface Search extends Runner {
  readonly permissions: PermissionsService
  readonly context: ToolContext
  /** No `cd` has moved the working folder, so a path from the top of the project is understood. */
  readonly isAtTop: boolean
}

/** Which files to find. */
export interface Query extends Pick<Findings, 'root' | 'reveals'> {
  readonly glob?: string
  /** One of ripgrep's file types. */
  readonly type?: string
  /** All are wanted, in any order, which is several times as fast. */
  readonly isBulk?: boolean
  /** What ripgrep is to do with the files, and what it then prints. Default: list them. */
  readonly action?: { readonly args: readonly string[]; readonly prints: 'paths' | 'lines' }
}

/** Few enough that their paths fit one command line on every system. */
const batchSize = 50

/** The state of a call that has not run anything yet. */
export async function newSearch(context: ToolContext): Promise<Search> {
  const { workspace, permissions } = fileServices.of(context.agent)
  const isAtTop = (await workingFolder(context.agent)) === workspace.root
  return { workspace, permissions, context, isAtTop, signal: context.signal, incomplete: false }
}

/** What a query finds before its glob and the gate have their say, and the root of those paths. */
export async function find(
  search: Search,
  query: Query,
  depth?: number,
): Promise<{ root: string; hits: AsyncGenerator<Hit[]> }> {
  const { workspace } = search
  const real = await realRoot(search, query.root)
  // A link keeps its name, which a rule may be about, but only the system can fold a `..` after it.
  const root = query.root.split(sep).includes('..') ? real : query.root
  const scope: Scope = {
    ...{ root, real, type: query.type, depth },
    inRepository: await isInRepository(workspace, real),
    refuse: path => refuseIgnoreFile(search, root, path),
  }
  const hits = canRun(workspace, 'ripgrep')
    ? withRipgrep(search, scope, query)
    : inBatches(listFiles(search, scope))
  return { root, hits }
}

/** The files that a query finds and the agent may know of, in path order and small batches. */
export async function* walk(search: Search, query: Query): AsyncGenerator<Hit[]> {
  const { permissions, context } = search
  const { reveals, glob } = query
  // ripgrep's own --glob would bring ignored files back.
  const compiled = glob ? globOf(glob) : undefined
  const { root, hits: found } = await find(search, query, compiled?.depth)
  const isWanted = ({ path }: Hit): boolean =>
    !compiled || compiled.matches((below(root, path) ?? relative(root, path)) || basename(path))
  for await (const hits of found) {
    const wanted: Hit[] = []
    for (const hit of hits) {
      const turn = yieldThread()
      if (turn) await turn.then(() => search.signal.throwIfAborted())
      if (isWanted(hit)) wanted.push(hit)
    }
    for (let start = 0; start < wanted.length; start += batchSize) {
      search.signal.throwIfAborted()
      const batch = wanted.slice(start, start + batchSize)
      const paths = batch.map(hit => hit.path)
      const visible = new Set(await permissions.visible({ paths, root, reveals }, context))
      if (visible.size > 0) yield batch.filter(hit => visible.has(hit.path))
    }
  }
}

function withRipgrep(search: Search, scope: Scope, query: Query): AsyncGenerator<Hit[]> {
  const { root, type, depth } = scope
  const { args = ['--files'], prints = 'paths' } = query.action ?? {}
  const choice = [
    query.isBulk ? '--block-buffered' : '--sort=path',
    ...['--hidden', '--glob=!.git', '--no-ignore-global'],
    // Inside a repository this flag would let a .gitignore above the repository count.
    ...(scope.inRepository ? [] : ['--no-require-git']),
    ...(type ? [`--type=${type}`] : narrowingArgs(query.glob)),
    ...(depth ? [`--max-depth=${depth}`] : []),
  ]
  return ripgrep(search, [...choice, ...args, '--', root], prints, async signal => {
    const path = await endlessIgnoreFile(search.workspace, root, signal).catch(() => undefined)
    if (path !== undefined) await scope.refuse(path)
  })
}

async function* inBatches(paths: AsyncIterable<string>): AsyncGenerator<Hit[]> {
  const batch: Hit[] = []
  for await (const path of paths)
    if (batch.push({ path, rest: '' }) === batchSize) yield batch.splice(0)
  yield batch
}

async function refuseIgnoreFile(search: Search, root: string, path: string): Promise<never> {
  const { permissions, context } = search
  const [shown] = await permissions.visible({ paths: [path], root, reveals: 'names' }, context)
  throw new TaploopError(
    'not_a_file',
    `The search cannot go on: ${shown ?? 'a hidden path'} should list files to ignore, but is a ` +
      'pipe or device. Remove it, or make it a regular file.',
  )
}

async function realRoot({ workspace, context }: Search, root: string): Promise<string> {
  const info = await workspace.stat(root)
  if (!info) {
    const error = new TaploopError('file_not_found', `${root} does not exist. Check the path.`)
    throw await withSimilarNames(error, [root], context)
  }
  if (info.type === 'other')
    throw new TaploopError('not_a_file', `${root} is a device, pipe or socket.`)
  const real = await workspace.realPath(root)
  if (relative(workspace.root, real).split(sep).includes('.git'))
    throw new TaploopError('git_folder', '.git is never searched. Use git itself, or Read.')
  return real
}

async function isInRepository(workspace: WorkspaceService, path: string): Promise<boolean> {
  if (await workspace.stat(join(path, '.git')).catch(() => undefined)) return true
  return dirname(path) !== path && isInRepository(workspace, dirname(path))
}
