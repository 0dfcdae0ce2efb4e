import type { ActiveAgent } from 'taploop'
import type { FileInfo, PermissionsService, ToolContext, WorkspaceService } from 'taploop/kit'
import { below, isSecret } from 'taploop/kit/permissions'
import { fileInfo, realPath as hostPath, listFolder, readWhole } from 'taploop/kit/workspace'
import { projectFolderOf } from '../extension-folders.ts'

const maxBytes = 1_000_000

/** Where Markdown files are read from. Each method throws the reason why a path cannot be used. */
export interface Source {
  typeOf(path: string): Promise<FileInfo['type'] | undefined>
  realPath(path: string): Promise<string>
  list(path: string): Promise<string[]>
  read(path: string): Promise<{ readonly real: string; readonly bytes: Uint8Array }>
}

/**
 * A project's files. Nobody is asked, so a link reaches nothing outside `top`, and nothing that the
 * gate would ask about. Above the workspace, only the folders for extensions count as part of it.
 */
export function projectSource(
  workspace: WorkspaceService,
  permissions: PermissionsService,
  top: string,
  agent: ActiveAgent,
): Source {
  const isExtension = (real: string): boolean => projectFolderOf(real, workspace.root) !== undefined
  const reading = (path: string): ToolContext => ({
    call: { id: 'markdown', name: 'Read', input: { file_path: path } },
    agent,
    signal: agent.signal,
  })
  async function realPath(path: string): Promise<string> {
    const real = await workspace.realPath(path)
    if (below(top, real) === undefined) throw new Error('it leads outside the project')
    if (
      isExtension(real) ||
      (await permissions.allows({ kind: 'read', path: real }, reading(real)))
    )
      return real
    throw new Error(`it leads to ${real}, and reading that needs permission`)
  }
  return {
    realPath,
    typeOf: async path => (await workspace.stat(path))?.type,
    list: path => workspace.list(path),
    async read(path) {
      const real = await markdownAt(realPath(path))
      const visible = await permissions.visible(
        { paths: [path], root: top, reveals: 'contents', asWorkspace: true },
        reading(path),
      )
      if (visible.length === 0) throw new Error('reading it needs permission')
      return { real, bytes: await workspace.read(real, maxBytes) }
    },
  }
}

/** The user's own files, which lie with the engine and not in the workspace. */
export const hostSource: Source = {
  realPath: hostPath,
  list: path => listFolder(path),
  typeOf: async path => (await fileInfo(path))?.type,
  async read(path) {
    const real = await markdownAt(hostPath(path))
    if (real !== path && isSecret(real)) throw new Error('it leads to a file that may hold secrets')
    return { real, bytes: await readWhole(real, maxBytes) }
  },
}

async function markdownAt(realPath: Promise<string>): Promise<string> {
  const real = await realPath
  if (!/\.md$/i.test(real)) throw new Error('it leads to a file that is not Markdown')
  return real
}
