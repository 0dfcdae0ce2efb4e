import { join } from 'node:path'
import { type JsonObject, TaploopError } from 'taploop'
import { isObject, type SettingsFile, schemaProblem, type WorkspaceService } from 'taploop/kit'
import { isOwnFile, projectSettingsFiles, readSettingsFile } from 'taploop/kit/ecosystem'
import { localFiles } from 'taploop/kit/workspace'

const text = { type: 'string' }
const flag = { type: 'boolean' }
const disable = { enum: ['disable', true, false] }
const listOf = (items: JsonObject): JsonObject => ({ type: 'array', items })
const texts = listOf(text)
const object = (properties: JsonObject): JsonObject => ({ type: 'object', properties })
const listWith = (key: string): JsonObject =>
  listOf({ ...object({ [key]: text }), required: [key] })
const servers = listOf({
  ...object({ serverName: text, serverUrl: text, serverCommand: texts }),
  additionalProperties: false,
})

/** Every key that has a meaning here. */
export const schema = object({
  permissions: object({
    allow: texts,
    ask: texts,
    deny: texts,
    defaultMode: text,
    disableBypassPermissionsMode: disable,
    disableAutoMode: disable,
  }),
  sandbox: object({
    enabled: flag,
    failIfUnavailable: flag,
    autoAllowBashIfSandboxed: flag,
    allowUnsandboxedCommands: flag,
    filesystem: object({ denyRead: texts, allowRead: texts, denyWrite: texts }),
    network: object({ deniedDomains: texts }),
    credentials: object({ files: listWith('path'), envVars: listWith('name') }),
  }),
  env: { type: 'object' },
  hooks: {},
  statusLine: {},
  enabledPlugins: {},
  extraKnownMarketplaces: {},
  disableAllHooks: flag,
  allowedHttpHookUrls: texts,
  httpHookAllowedEnvVars: texts,
  disableAutoMode: disable,
  disableSkillShellExecution: flag,
  skillOverrides: { type: 'object', additionalProperties: text },
  disabledMcpjsonServers: texts,
  deniedMcpServers: servers,
  allowedMcpServers: servers,
})

/** The user's file and the project's. A damaged one throws, since what it forbids would be lost. */
export async function readSettingsFiles(
  workspace: WorkspaceService,
  { home, userHome }: { readonly home?: string; readonly userHome?: string },
): Promise<SettingsFile[]> {
  const anchor = userHome && join(userHome, '.claude')
  // From this machine's disk, since a sandbox hides the user's home folder.
  const own = anchor && (await readSettingsFile(localFiles(anchor, {}), anchor, 'settings.json'))
  const project = await projectSettingsFiles(workspace, home)
  return [
    ...(own ? [{ ...own, scope: 'user' as const }] : []),
    ...project.map(file => ({ ...file, scope: 'project' as const })),
  ].map(({ values, ...file }) => ({ ...file, values: checked(values, file.path) }))
}

function checked(written: JsonObject, path: string): JsonObject {
  const { sandbox } = written
  const values = { ...written }
  if (typeof sandbox === 'boolean') values.sandbox = { enabled: sandbox }
  // In Taploop's own settings, `"sandbox": {}` asks for one.
  else if (isObject(sandbox) && isOwnFile(path)) values.sandbox = { enabled: true, ...sandbox }
  const problem = schemaProblem(schema, values)
  if (problem) throw new TaploopError('invalid_settings', `In ${path}, ${problem}.`)
  return values
}
