import type { JsonObject } from 'taploop'
import { isObject } from 'taploop/kit'
import type { DefaultOptions } from 'taploop/plugins'

/**
 * The settings with a function in place of each `apiKey: { command }`. The library runs no command
 * for a key, so options that come from anywhere else, such as a tenant's, cannot start one.
 */
export function withKeyCommands(settings: JsonObject, home: string): DefaultOptions {
  if (!isObject(settings.models)) return settings
  const byCommand = new Map<string, () => Promise<string>>()
  const models = Object.entries(settings.models).map(([name, model]) => {
    if (!isObject(model) || !isObject(model.apiKey)) return [name, model]
    const { command, ...others } = model.apiKey
    if (typeof command !== 'string' || !command.trim() || Object.keys(others).length > 0)
      throw new Error(`"models.${name}.apiKey" must be a key, or { "command": "…" }.`)
    // Settings are compared as JSON, to tell whether an engine is outdated.
    const apiKey =
      byCommand.get(command) ??
      Object.assign(() => outputOf(command, home), { toJSON: () => ({ command }) })
    byCommand.set(command, apiKey)
    return [name, { ...model, apiKey }]
  })
  return { ...settings, models: Object.fromEntries(models) }
}

/** Not in the project, whose files must not decide what runs. No error quotes command or output. */
function outputOf(command: string, cwd: string): Promise<string> {
  const { exec } = process.getBuiltinModule('node:child_process')
  return new Promise((resolve, reject) => {
    const options = { cwd, timeout: 120_000, killSignal: 'SIGKILL', windowsHide: true } as const
    const child = exec(command, options, (error, stdout) => {
      if (!error) return resolve(stdout)
      const how = error.signal ?? `code ${error.code}`
      reject(new Error(`its command ended with ${how}. Run it in ${cwd} to see why.`))
    })
    child.stdin?.end()
  })
}
