import { join } from 'node:path'
import { type JsonObject, TaploopError } from 'taploop'
import { isObject, type SettingsFile } from 'taploop/kit'
import { localFiles } from 'taploop/kit/workspace'

/** The file also holds the history of every project, and grows with it. */
const maxBytes = 100_000_000

/** A plugin that `enabledPlugins` turns on, with the file that has the last word on it. */
export interface EnabledPlugin {
  /** `name@marketplace`. */
  readonly id: string
  readonly name: string
  readonly marketplace: string
  readonly file: Pick<SettingsFile, 'path' | 'scope' | 'anchor'>
}

/** The plugins that these files enable. Give the lowest precedence first. */
export function enabledPluginsIn(files: readonly SettingsFile[]): EnabledPlugin[] {
  const enabled = new Map<string, EnabledPlugin>()
  for (const file of files)
    for (const [id, isOn] of Object.entries(objectIn((file.values as JsonObject).enabledPlugins))) {
      const [, name, marketplace] = /^(\w[\w.-]{0,99})@(\w[\w.-]{0,63})$/.exec(id) ?? []
      if (isOn !== true) enabled.delete(id)
      else if (name && marketplace && !enabled.has(id))
        enabled.set(id, { id, name, marketplace, file })
    }
  return [...enabled.values()]
}

/** The MCP servers that a user has given Claude Code, for all projects and for these folders. */
export async function claudeCodeServers(
  userHome: string,
  folders: readonly string[],
): Promise<{ readonly path: string; readonly servers: JsonObject }> {
  const [path, disk] = [join(userHome, '.claude.json'), localFiles(userHome, {})]
  if (!(await disk.stat(path))) return { path, servers: {} }
  const text = new TextDecoder().decode(await disk.read(path, maxBytes))
  let values: JsonObject
  try {
    values = objectIn(JSON.parse(text.trim() || '{}'))
  } catch {
    // The parser's message quotes the file, which may hold a key.
    throw new TaploopError('invalid_settings', `${path} is not valid JSON.`)
  }
  const places = [values, ...folders.map(folder => objectIn(objectIn(values.projects)[folder]))]
  const off = places.flatMap(({ disabledMcpServers }) => disabledMcpServers ?? [])
  const all = places.flatMap(({ mcpServers }) => Object.entries(objectIn(mcpServers)))
  return { path, servers: Object.fromEntries(all.filter(([name]) => !off.includes(name))) }
}

function objectIn(value: unknown): JsonObject {
  return isObject(value) ? value : {}
}
