import { realpath, stat } from 'node:fs/promises'
import { dirname, join, relative, resolve, sep } from 'node:path'
import { type Plugin, type SessionContext, TaploopError } from 'taploop'
import { type WorkspaceOptions, type WorkspaceService, workspace } from 'taploop/plugins'
import { liesIn } from '../paths.ts'

/** The real path of a session's folder, and its name relative to `root`, which is a real path. */
export async function folderIn(root: string, cwd: string): Promise<{ real: string; name: string }> {
  const path = resolve(root, cwd)
  const real = liesIn(root, path) && (await realpath(path).catch(() => undefined))
  // One answer for all, or a link would tell what exists outside.
  if (!real || !liesIn(root, real) || !(await stat(real)).isDirectory())
    throw new TaploopError(
      'invalid_cwd',
      `"cwd" must name a folder inside the tenant's root, and ${JSON.stringify(cwd)} does not.`,
    )
  return { real, name: relative(root, real).replaceAll(sep, '/') || '.' }
}

/** A session keeps its folder, and must not work there for a client that has asked for another. */
export async function checkFolder(
  root: string,
  asked: string | undefined,
  own: string,
): Promise<void> {
  if (asked === undefined || asked === own) return
  if ((await folderIn(await realpath(root), asked)).name === own) return
  throw new TaploopError(
    'invalid_cwd',
    `This session works in ${JSON.stringify(own)}. Leave "cwd" out to resume it, or use another id.`,
  )
}

/**
 * The workspace of a tenant that has no sandbox: the files under `root`, and no shell. A path is
 * checked and then used, which is safe since nothing that the tenant can do makes a link.
 */
export function fence(root: string, options?: WorkspaceOptions): Plugin {
  const open = workspace(options)
  return {
    ...open,
    name: 'fence',
    apply(context, state) {
      const provide: SessionContext['provide'] = (service, files) =>
        context.provide(service, fenced(files as WorkspaceService, root) as typeof files)
      return open.apply?.(Object.create(context, { provide: { value: provide } }), state)
    },
  }
}

function fenced(files: WorkspaceService, root: string): WorkspaceService {
  // What lies outside by its name alone is never looked at, so nothing is learnt of it.
  async function realPath(path: string): Promise<string> {
    const named = resolve(files.resolve(path))
    return liesIn(root, named) ? files.realPath(path) : named
  }
  const isInside = async (path: string): Promise<boolean> => liesIn(root, await realPath(path))
  async function inside(path: string): Promise<string> {
    if (await isInside(path)) return path
    const message = `${path} lies outside ${root}. No approval changes that.`
    throw new TaploopError('outside_root', message)
  }

  return {
    root: files.root,
    env: files.env,
    resolve: files.resolve,
    realPath,
    stat: async path => ((await isInside(path)) ? files.stat(path) : undefined),
    list: async path => files.list(await inside(path)),
    read: async (path, maxBytes) => files.read(await inside(path), maxBytes),
    async *stream(path) {
      yield* files.stream(await inside(path))
    },
    write: async (path, bytes, mode) => files.write(await inside(path), bytes, mode),
    remove: async path => files.remove(await inside(path)),
    exclusively: async (path, work) => files.exclusively(await inside(path), work),
    async spawn(launch) {
      const { program, args, cwd } = launch
      if (program !== 'ripgrep')
        throw new TaploopError('shell_off', 'This server has no sandbox, so it runs no commands.')
      // ripgrep follows no link but those that it is given.
      const paths = args.includes('--') ? args.slice(args.indexOf('--') + 1) : []
      await Promise.all([cwd, ...paths].map(path => inside(files.resolve(path, cwd))))
      // A repository keeps git's own files above it from counting, and no others.
      const ofGit = args.includes('--no-require-git') ? ['.gitignore', '.git'] : []
      if (!(await liesBelow(root, ['.ignore', '.rgignore', ...ofGit]))) return files.spawn(launch)
      return files.spawn({ ...launch, args: ['--no-ignore-parent', ...args] })
    },
  }
}

/** Whether a folder above `path` holds one of these names. */
async function liesBelow(path: string, names: readonly string[]): Promise<boolean> {
  const parent = dirname(path)
  if (parent === path) return false
  const found = await Promise.allSettled(names.map(name => stat(join(parent, name))))
  return found.some(({ status }) => status === 'fulfilled') || liesBelow(parent, names)
}
