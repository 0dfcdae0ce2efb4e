import { dirname, join, resolve } from 'node:path'
import { TaploopError } from 'taploop'
import { canRun, configurable, Workspace, type WorkspaceService, wrapService } from 'taploop/kit'
import { checkAbsolute, liesIn } from 'taploop/kit/workspace'

/** Options of `fence`. Paths are real ones, with no link in them. */
export interface FenceOptions {
  /** The folder that may be read and changed. Default: the session's. */
  readonly root?: string
  /** More folders that may be read. */
  readonly readable?: readonly string[]
}

/**
 * Confines the workspace to the files under `root`, and turns its shell off. A path is
 * checked and then used, which is safe since nothing that an agent can then do makes a link.
 */
export const fence = configurable<FenceOptions>({
  name: 'fence',
  properties: { root: { type: 'string' }, readable: { type: 'array', items: { type: 'string' } } },
  create: ({ root, readable = [] }) => ({
    needs: [Workspace],
    check: () => checkAbsolute('fence', { root, readable }),
    wrap: plugin =>
      wrapService(plugin, Workspace, files => fenced(files, root ?? files.root, readable)),
    // A service that is held cannot change in an open session, where a new one would be unfenced.
    apply: ({ use }) => void use(Workspace),
  }),
})

function fenced(
  files: WorkspaceService,
  root: string,
  readable: readonly string[],
): WorkspaceService {
  const entries = files.entries?.bind(files)
  const visible = [root, ...readable]
  // What lies outside by its name alone is never looked at, so nothing is learnt of it.
  async function realPath(path: string): Promise<string> {
    const named = resolve(files.resolve(path))
    return visible.some(folder => liesIn(folder, named)) ? files.realPath(path) : named
  }
  async function isInside(path: string, folders = visible): Promise<boolean> {
    const real = await realPath(path)
    return folders.some(folder => liesIn(folder, real))
  }
  async function inside(path: string, folders = visible): Promise<string> {
    if (await isInside(path, folders)) return path
    const message = `${path} lies outside ${root}. No approval changes that.`
    throw new TaploopError('outside_root', message)
  }

  return {
    root: files.root,
    env: files.env,
    programs: canRun(files, 'ripgrep') ? ['ripgrep'] : [],
    address: files.address,
    platform: files.platform,
    hostEnv: files.hostEnv,
    resolve: (path, from) => files.resolve(path, from),
    realPath,
    stat: async path => ((await isInside(path)) ? files.stat(path) : undefined),
    list: async path => files.list(await inside(path)),
    entries: entries && (async path => entries(await inside(path))),
    read: async (path, ...terms) => files.read(await inside(path), ...terms),
    async *stream(path) {
      yield* files.stream(await inside(path))
    },
    write: async (path, bytes, mode) => files.write(await inside(path, [root]), bytes, mode),
    remove: async path => files.remove(await inside(path, [root])),
    exclusively: async (path, work) => files.exclusively(await inside(path), work),
    async spawn(launch) {
      const { program, args, cwd } = launch
      if (program !== 'ripgrep')
        throw new TaploopError(
          'shell_off',
          'This workspace has no sandbox, so it runs no commands.',
        )
      // ripgrep follows no link but those that it is given.
      const paths = args.includes('--') ? args.slice(args.indexOf('--') + 1) : []
      await Promise.all([cwd, ...paths].map(path => inside(files.resolve(path, cwd))))
      // A repository keeps git's own files above it from counting, and no others.
      const ofGit = args.includes('--no-require-git') ? ['.gitignore', '.git'] : []
      if (!(await liesBelow(files, root, ['.ignore', '.rgignore', ...ofGit])))
        return files.spawn(launch)
      return files.spawn({ ...launch, args: ['--no-ignore-parent', ...args] })
    },
  }
}

/** Whether a folder above `path` holds one of these names. */
async function liesBelow(
  files: WorkspaceService,
  path: string,
  names: readonly string[],
): Promise<boolean> {
  const parent = dirname(path)
  if (parent === path) return false
  const found = await Promise.all(names.map(name => files.stat(join(parent, name)).catch(() => {})))
  return found.some(Boolean) || liesBelow(files, parent, names)
}
