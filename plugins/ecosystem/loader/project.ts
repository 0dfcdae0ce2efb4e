import { join } from 'node:path'
import { type SessionInfo, TaploopError } from 'taploop'
import type { Stamps } from 'taploop/kit/ecosystem'
import { projectFolders, realPath } from 'taploop/kit/workspace'
import { type Files, pluginsIn } from './folders.ts'

/** What is in `.taploop/plugins`, in each folder from the top of the repository to the workspace. */
export async function projectPlugins(
  files: Files,
  home: string | undefined,
  stamps: Stamps,
): Promise<string[]> {
  const own = home && (await realPath(home).catch(() => home))
  const paths: string[] = []
  for (const anchor of await projectFolders(files)) {
    const folder = join(anchor, '.taploop')
    if (folder !== own) paths.push(...(await pluginsIn(files, join(folder, 'plugins'), stamps)))
  }
  return paths
}

/** Why a project's code may not run in this session, as the end of a sentence. */
export function projectCodeRefusal(
  { trusted }: SessionInfo,
  projectCode: boolean,
): TaploopError | undefined {
  if (!projectCode)
    return new TaploopError(
      'project_code_off',
      "is skipped, since this engine runs no project's code (loader.projectCode).",
    )
  if (trusted) return undefined
  return new TaploopError(
    'folder_untrusted',
    'waits until the folder is trusted (--trust on the command line).',
  )
}
