import { delimiter, isAbsolute } from 'node:path'
import { isObject, type SettingsFile, type SettingsService, type SettingsValues } from 'taploop/kit'
import { type Environment, withoutKeys } from 'taploop/kit/workspace'
import type { Target } from './rules.ts'
import { sandboxAskedBy } from './sandbox.ts'

/** What a trusted project adds to the environment, and what a sandbox was to keep from commands. */
export function environmentOf(
  files: readonly SettingsFile[],
  { workspace, trusted, warn }: Target,
): Pick<SettingsService, 'env' | 'commandEnv'> {
  const env: Record<string, string> = {}
  for (const { path, values } of files.filter(({ scope }) => scope === 'project')) {
    const variables = variablesIn(values)
    if (trusted) Object.assign(env, variables)
    else if (Object.keys(variables).length > 0)
      warn(
        'folder_untrusted',
        `The env in ${path} waits until the folder is trusted (--trust on the command line).`,
      )
  }
  const secrets = sandboxAskedBy(files, trusted)
    ? files.flatMap(({ values }) => values.sandbox?.credentials?.envVars ?? [])
    : []
  if (secrets.length + Object.keys(env).length === 0) return { env, commandEnv: workspace.env }
  const commandEnv = { ...workspace.env, ...env }
  // The gate would go on judging by these, which an untrusted folder must not be able to unset.
  for (const { name } of secrets) if (!/^(HOME|PATH)$/.test(name)) delete commandEnv[name]
  return { env, commandEnv }
}

/** The variables of a file's `env` that programs can be given. */
export function variablesIn({ env }: SettingsValues): Environment {
  const usable = Object.entries(isObject(env) ? env : {}).flatMap(([name, value]) =>
    typeof value !== 'object' && isUsable(name, String(value)) ? [[name, String(value)]] : [],
  )
  return withoutKeys(Object.fromEntries(usable))
}

function isUsable(name: string, value: string): boolean {
  // The gate judges `~` and `cd` by the workspace's own values of these.
  if (!/^[A-Za-z_]\w*$/.test(name) || /^(HOME|CDPATH)$/.test(name)) return false
  // Nothing is expanded, so `$PATH:./bin` would hide every program but the repository's own.
  if (name === 'PATH' && !value.split(delimiter).every(isAbsolute)) return false
  return !value.includes('\0')
}
