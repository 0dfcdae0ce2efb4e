import { join } from 'node:path'
import { messageOf } from 'taploop'
import { parseSettings, type WorkspaceService } from 'taploop/kit'
import { localFiles, projectFolders } from 'taploop/kit/workspace'
import { declaredIn } from './entry.ts'
import type { Declared } from './policy.ts'

const maxBytes = 1_000_000

/** The servers in the user's file and the project's. A broken file costs only its own. */
export async function declaredInFiles(
  workspace: WorkspaceService,
  home: string | undefined,
): Promise<Declared[]> {
  const folders = await projectFolders(workspace)
  const found = await Promise.all([
    home ? readFile(localFiles(home, {}), join(home, 'mcp.json'), 'user') : [],
    ...folders.map(folder => readFile(workspace, join(folder, '.mcp.json'), 'project')),
  ])
  return found.flat()
}

async function readFile(
  files: Pick<WorkspaceService, 'stat' | 'read'>,
  origin: string,
  scope: Declared['scope'],
): Promise<Declared[]> {
  try {
    if (!(await files.stat(origin))) return []
    const settings = await parseSettings(await files.read(origin, maxBytes), origin)
    return declaredIn(settings, { origin, scope })
  } catch (error) {
    return [{ name: '*', entry: undefined, origin, scope, unreadable: messageOf(error) }]
  }
}
