import { basename, dirname, join } from 'node:path'
import type { JsonObject } from 'taploop'
import { isObject, parseSettings, type WorkspaceService } from 'taploop/kit'
import { projectFolders, realPath } from 'taploop/kit/workspace'

/** A project's settings files, from one of its anchors. Of two values, the later file's counts. */
const settingsFiles = [
  '.claude/settings.json',
  '.taploop/settings.json',
  '.claude/settings.local.json',
  '.taploop/settings.local.json',
]
/** The most that a settings file may hold. */
export const maxBytes = 1_000_000

/**
 * The folders whose settings count, from the top of the repository to the workspace. The user's own
 * home folder is no project, although its `.taploop` looks like one's.
 */
export async function anchorsOf(
  workspace: Pick<WorkspaceService, 'root' | 'stat'>,
  home: string | undefined,
): Promise<string[]> {
  const folders = await projectFolders(workspace)
  const real = home && (await realPath(home).catch(() => home))
  return folders.filter(folder => join(folder, '.taploop') !== real)
}

/** A settings file as it is written, and the folder that it speaks for. */
export interface WrittenSettings {
  readonly path: string
  readonly anchor: string
  readonly values: JsonObject
  /** The workspace hides it, and with it the scripts of its hooks. */
  readonly hidden?: boolean
}

/** Whether a settings file is Taploop's own, and not one that it shares with Claude Code. */
export function isOwnFile(path: string): boolean {
  return basename(dirname(path)) === '.taploop'
}

/** The settings files that a project has, the lowest precedence first. A damaged one throws. */
export async function projectSettingsFiles(
  workspace: Pick<WorkspaceService, 'root' | 'stat' | 'read' | 'outside'>,
  home: string | undefined,
): Promise<WrittenSettings[]> {
  const { root, outside } = workspace
  const stat: WorkspaceService['stat'] = async path =>
    (await workspace.stat(path)) ?? outside?.stat(path)
  const found: WrittenSettings[] = []
  for (const anchor of await anchorsOf({ root, stat }, home))
    for (const name of settingsFiles) {
      const shown = await readSettingsFile(workspace, anchor, name)
      const hidden = !shown && outside && (await readSettingsFile(outside, anchor, name))
      if (shown) found.push(shown)
      if (hidden) found.push({ ...hidden, values: narrowing(hidden.values), hidden: true })
    }
  return found
}

/** A hidden file grants nothing, and its variables, which may be secrets, stay outside. */
function narrowing({ env: _env, ...values }: JsonObject): JsonObject {
  const { permissions } = values
  return isObject(permissions) ? { ...values, permissions: { ...permissions, allow: [] } } : values
}

/** Gives nothing if there is no such file. */
export async function readSettingsFile(
  files: Pick<WorkspaceService, 'stat' | 'read'>,
  anchor: string,
  name: string,
): Promise<WrittenSettings | undefined> {
  const path = join(anchor, name)
  if (!(await files.stat(path))) return undefined
  const bytes = await files.read(path, maxBytes)
  return { path, anchor, values: await parseSettings(bytes, path, { versioned: isOwnFile(path) }) }
}
