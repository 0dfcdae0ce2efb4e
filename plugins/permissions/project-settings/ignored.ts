import { relative } from 'node:path'
import type { JsonObject } from 'taploop'
import { isObject, type SettingsFile, type SettingsListing, type SettingsValues } from 'taploop/kit'
import { enabledPluginsIn } from 'taploop/kit/ecosystem'
import { variablesIn } from './environment.ts'
import { schema } from './read.ts'

const maxNamed = 8

/** What the user's file has for Claude Code alone, such as a theme, is no news at every start. */
const protective =
  /^(?!skip|permissions\.(allow|defaultMode|additionalDirectories)$).*?(hook|sandbox|perm|deny|ask|ignore)/i
const claudeVariable = /^(ANTHROPIC|CLAUDE|DISABLE|OTEL)_/

/** The keys of a file that have no effect, whatever the session. */
export function ignoredIn(file: SettingsFile): string[] {
  const { scope, values } = file
  const { env = {}, permissions = {}, skillOverrides = {} } = values
  const variables = variablesIn(values)
  const notTaken =
    scope === 'user'
      ? [
          ...['env'].filter(key => key in values),
          ...['allow', 'defaultMode'].filter(key => key in permissions).map(within('permissions')),
        ]
      : Object.keys(env)
          .filter(name => !Object.hasOwn(variables, name))
          .map(within('env'))
  const skills = Object.keys(skillOverrides).filter(
    name => !/^(on|off|user-invocable-only)$/.test(skillOverrides[name] ?? ''),
  )
  const ids = enabledPluginsIn([file]).map(({ id }) => id)
  const plugins = Object.entries(Object((values as JsonObject).enabledPlugins)).flatMap(
    ([id, isOn]) => (isOn === false || ids.includes(id) ? [] : `enabledPlugins.${id}`),
  )
  return [
    ...unknownKeys(values, schema),
    ...notTaken,
    ...plugins,
    ...skills.map(within('skillOverrides')),
  ]
}

/** One short message for all files, if there is anything to say. */
export function ignoredMessage(
  files: readonly SettingsFile[],
  rows: readonly SettingsListing[],
  root: string,
): string | undefined {
  const parts = files.flatMap(({ path, scope, values }, at) => {
    const keys = (rows[at]?.ignored ?? []).filter(
      key => scope !== 'user' || mayProtect(key, values),
    )
    const more = keys.length - maxNamed
    const named = keys.slice(0, maxNamed).map(key => key.slice(0, 60))
    const list = `${named.join(', ')}${more > 0 ? ` and ${more} more (see taploop doctor)` : ''}`
    return keys.length > 0 ? `${list} in ${scope === 'user' ? path : relative(root, path)}` : []
  })
  return parts.length > 0 ? `Taploop does not use these settings: ${parts.join('; ')}.` : undefined
}

function mayProtect(key: string, values: SettingsValues): boolean {
  if (key === 'env') return Object.keys(values.env ?? {}).some(name => !claudeVariable.test(name))
  return protective.test(key)
}

const within = (parent: string) => (key: string) => `${parent}.${key}`

function unknownKeys(value: unknown, { properties }: JsonObject): string[] {
  if (!isObject(value) || !isObject(properties)) return []
  return Object.entries(value).flatMap(([key, inner]) =>
    Object.hasOwn(properties, key)
      ? unknownKeys(inner, properties[key] as JsonObject).map(within(key))
      : key,
  )
}
