import { join, relative, sep } from 'node:path'
import type { ActiveAgent } from 'taploop'
import type { FileInfo, PermissionsService, WorkspaceService } from 'taploop/kit'
import { hostSource } from 'taploop/kit/ecosystem'
import { isSecret } from 'taploop/kit/permissions'
import { fileInfo, fs, liesIn, localFiles, readWhole } from 'taploop/kit/workspace'

const maxBytes = 1_000_000

/** Where instructions are read from. Each method throws the reason why a path cannot be used. */
export interface Source extends Pick<WorkspaceService, 'resolve' | 'realPath' | 'list'> {
  typeOf(path: string): Promise<FileInfo['type'] | undefined>
  /** Gives `undefined` if no file is there. */
  read(path: string): Promise<{ real: string; bytes: Uint8Array } | undefined>
}

/**
 * A project's files. Nobody has vouched for them and nobody is asked, so a link or an import in
 * them reaches nothing outside the project, and nothing that the gate would hold back.
 */
export function projectSource(
  workspace: WorkspaceService,
  permissions: PermissionsService | undefined,
  top: string,
  agent: ActiveAgent,
): Source {
  // One for all the files, so that the gate prepares its rules once.
  const call = { id: 'instructions', name: 'Read', input: { file_path: top } }
  async function realPath(path: string): Promise<string> {
    const real = await workspace.realPath(path)
    if (foldersBetween(top, real).length === 0) throw new Error('it is outside the project')
    return real
  }
  return {
    realPath,
    resolve: (path, from) => workspace.resolve(path, from),
    list: path => workspace.list(path),
    typeOf: async path => (await workspace.stat(path))?.type,
    async read(path) {
      if (!isMeant(await workspace.stat(path))) return undefined
      const real = await realPath(path)
      const visible = await permissions?.visible(
        { paths: [path], root: top, reveals: 'contents', asWorkspace: true },
        { call, agent, signal: agent.signal },
      )
      if (visible?.length === 0) throw new Error('reading it needs permission')
      return { real, bytes: await workspace.read(real, maxBytes) }
    },
  }
}

/** The user's own files in `home`, which lie with the engine and not in the workspace. */
export function homeSource(home: string, workspace: WorkspaceService): Source {
  // In these, `~` is a folder of this machine.
  const host = workspace.hostEnv ? localFiles('/', workspace.hostEnv) : workspace
  return {
    ...hostSource,
    resolve: (path, from) => host.resolve(path, from),
    async read(path) {
      if (!isMeant(await fileInfo(path))) return undefined
      const real = await fs.realpath(path)
      // Outside the state folder a link may be a command's work, and lead out of a sandbox.
      const own = [home, await fs.realpath(home)].some(top => foldersBetween(top, path).length > 0)
      if (real !== path && !own) throw new Error(`it leads through a link. Import ${real} instead`)
      if (real !== path && isSecret(real))
        throw new Error('it leads to a file that may hold secrets')
      return { real, bytes: await readWhole(real, maxBytes) }
    },
  }
}

/** `@src` in prose names a folder, and imports nothing. A pipe is refused when it is read. */
function isMeant(info: FileInfo | undefined): boolean {
  return info !== undefined && info.type !== 'folder'
}

/** Each step from below `top` down to `path`. Empty unless `path` lies inside `top`. */
export function foldersBetween(top: string, path: string): string[] {
  const route = relative(top, path)
  if (route === '' || !liesIn(top, path)) return []
  const steps = route.split(sep)
  return steps.map((_, index) => join(top, ...steps.slice(0, index + 1)))
}
