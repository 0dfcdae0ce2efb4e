import { basename, join, resolve } from 'node:path'
import type { JsonObject } from 'taploop'
import { schemaProblem } from 'taploop/kit'
import type { Stamps } from 'taploop/kit/ecosystem'
import { liesIn } from 'taploop/kit/workspace'
import type { Files } from './folders.ts'
import { readObject } from './json.ts'
import { type UserConfig, userConfigSchema } from './user-config.ts'

/** Hooks or servers, with the file that they stand in. */
export interface Settings {
  readonly path: string
  readonly value: JsonObject
}

/** What a folder in the `.claude-plugin` layout holds. */
export interface Contents {
  readonly name: string
  readonly root: string
  readonly skills: readonly string[]
  readonly commands: readonly string[]
  readonly agents: readonly string[]
  readonly hooks: readonly Settings[]
  readonly servers: readonly Settings[]
  readonly languageServers: readonly Settings[]
  /** The folder of its programs. */
  readonly bin: string | undefined
  readonly userConfig: UserConfig
  /** Its files and keys that Taploop has no use for. */
  readonly unused: readonly string[]
}

type Part = string | JsonObject
type SettingsKey = 'hooks' | 'mcpServers' | 'lspServers'
type Manifest = { readonly name?: string; readonly userConfig?: UserConfig } & {
  readonly [Key in 'skills' | 'commands' | 'agents' | SettingsKey]?: Part | Part[]
}

const paths = { type: ['string', 'array'], items: { type: 'string' } }
const inline = { type: ['string', 'object', 'array'], items: { type: ['string', 'object'] } }
const schema = {
  type: 'object',
  properties: {
    name: { type: 'string' },
    userConfig: userConfigSchema,
    ...{ skills: paths, commands: paths, agents: paths },
    ...{ hooks: inline, mcpServers: inline, lspServers: inline },
  },
}
const unusedFiles = ['output-styles', 'workflows', 'monitors', 'settings.json']
const unusedKeys = ['outputStyles', 'dependencies', 'defaultEnabled']

export async function readBundle(files: Files, folder: string, stamps: Stamps): Promise<Contents> {
  stamps.add(folder)
  const root = await files.realPath(folder)

  /** The real path, if something is there. */
  async function inside(name: string): Promise<string[]> {
    stamps.add(resolve(root, name))
    const path = await files.realPath(resolve(root, name))
    if (!liesIn(root, path)) throw new Error(`"${name}" leads out of the bundle. Move it inside.`)
    return (await files.stat(path)) ? [path] : []
  }

  async function listed(
    key: Exclude<keyof Manifest, 'name' | 'userConfig'>,
    usual: string[],
  ): Promise<string[]> {
    const found = [...usual]
    for (const name of [manifest[key] ?? []].flat()) {
      if (typeof name !== 'string') continue
      const [path] = await inside(name)
      if (!path) throw new Error(`"${key}" in ${manifestPath} names ${name}, which is not there.`)
      found.push(path)
    }
    return [...new Set(found)]
  }

  async function settings(key: SettingsKey, usual: string): Promise<Settings[]> {
    const found: Settings[] = []
    for (const path of await listed(key, await inside(usual)))
      found.push({ path, value: await readObject(files, path) })
    for (const part of [manifest[key] ?? []].flat()) {
      if (typeof part === 'string') continue
      found.push({ path: manifestPath ?? root, value: key in part ? part : { [key]: part } })
    }
    return found
  }

  const [manifestPath] = await inside('.claude-plugin/plugin.json')
  const manifest: Manifest = manifestPath ? await readObject(files, manifestPath) : {}
  const problem = schemaProblem(schema, manifest)
  if (problem) throw new Error(`in ${manifestPath}, ${problem}.`)
  const { name = basename(folder) } = manifest
  if (!/^[\p{L}\p{N}][\p{L}\p{N}._-]{0,99}$/u.test(name))
    throw new Error('its name may have only letters, digits, dots, dashes and underscores.')

  const names = await files.list(root)
  const skills = await inside('skills')
  if (skills.length === 0 && (await inside('SKILL.md')).length > 0) skills.push(root)
  const covered = (path: string): boolean =>
    skills.some(usual => join(usual, basename(path)) === path)
  return {
    name,
    root,
    skills: (await listed('skills', skills)).filter(path => !covered(path)),
    commands: await listed('commands', manifest.commands ? [] : await inside('commands')),
    agents: await listed('agents', manifest.agents ? [] : await inside('agents')),
    hooks: await settings('hooks', 'hooks/hooks.json'),
    servers: await settings('mcpServers', '.mcp.json'),
    languageServers: await settings('lspServers', '.lsp.json'),
    bin:
      (await files.stat(join(root, 'bin')))?.type === 'folder'
        ? (await inside('bin'))[0]
        : undefined,
    userConfig: manifest.userConfig ?? {},
    unused: [
      ...unusedFiles.filter(each => names.includes(each)),
      ...unusedKeys.filter(key => key in manifest),
    ],
  }
}
