import type { Json, JsonObject } from 'taploop'
import { head, schemaProblem } from 'taploop/kit'
import type { Handler, Program } from './types.ts'

/** A setting that a handler can do without, and how to read it. `undefined`: it makes no sense. */
interface Setting {
  readonly expected: string
  read(written: string): Json | undefined
}

const flag: Setting = {
  expected: 'true or false',
  read: written => (/^(true|false)$/i.test(written) ? /^t/i.test(written) : undefined),
}
const settings: Readonly<Record<string, Setting>> = {
  timeout: {
    expected: 'a number of seconds',
    read: written => Number(/^(\d+(?:\.\d+)?) ?s?$/.exec(written)?.[1]) || undefined,
  },
  onFailure: {
    expected: '"block" or "continue"',
    read: written => /^(block|continue)$/.exec(written.toLowerCase())?.[0],
  },
  statusMessage: { expected: 'a text', read: written => written },
  async: flag,
  asyncRewake: flag,
  once: flag,
  continueOnBlock: flag,
}

/** A variable in a header. */
export const variable = /\$\{(\w+)\}|\$([A-Za-z_]\w*)/g

const text = { type: 'string' }
const words = { ...text, pattern: '\\S' }
const schemas: Readonly<Record<string, JsonObject>> = {
  command: {
    properties: {
      command: words,
      args: { type: 'array', items: { type: ['string', 'number', 'boolean'] } },
    },
    required: ['command'],
  },
  http: {
    properties: {
      url: words,
      headers: { type: 'object', additionalProperties: text },
      allowedEnvVars: { type: 'array', items: text },
    },
    required: ['url'],
  },
  prompt: { properties: { prompt: words, model: text }, required: ['prompt'] },
}

/** The fields that say when and how a handler runs. A faulty one has its default. */
export function settingsOf(written: JsonObject, mistakes: string[]): Handler {
  const read: Record<string, Json> = {}
  for (const [key, setting] of Object.entries(settings)) {
    const given = written[key] ?? undefined
    if (given === undefined) continue
    const value = typeof given === 'object' ? undefined : setting.read(String(given).trim())
    if (value !== undefined) read[key] = value
    if (typeof value !== typeof given)
      mistakes.push(`"${key}" must be ${setting.expected}, and counts as ${value ?? 'absent'}`)
  }
  const rule = written.if ?? undefined
  if (rule !== undefined) read.if = typeof rule === 'string' ? rule : JSON.stringify(rule)
  return read
}

/** What a handler runs. Throws the reason why it cannot. */
export function programOf(written: JsonObject, mistakes: string[]): Program {
  const type = String(written.type || 'command')
    .trim()
    .toLowerCase()
  if (!Object.hasOwn(schemas, type))
    throw new Error(
      `Handlers of type "command", "http" and "prompt" run, and this one is ${JSON.stringify(written.type)}`,
    )
  const problem = schemaProblem({ type: 'object', ...schemas[type] }, written)
  if (problem) throw new Error(problem)
  if (written.type !== type) mistakes.push(`it needs "type": "${type}"`)
  const { shell, prompt, model, url, headers = {}, allowedEnvVars = [] } = written
  if (type === 'prompt') return { type, prompt, model } as Program
  if (type === 'http') {
    const { protocol = '', username, password } = URL.parse(String(url)) ?? {}
    if (!/^https?:$/.test(protocol)) throw new Error('Its "url" must start with http: or https:')
    if (username || password) throw new Error('Its "url" holds a login. Put that in "headers"')
    for (const [, braced, name = braced] of JSON.stringify(headers).matchAll(variable))
      if (!(allowedEnvVars as unknown[]).includes(name))
        mistakes.push(`${name} is not in "allowedEnvVars", and stays empty`)
    return { type, url, headers, allowedEnvVars } as Program
  }
  if (shell && !/(^|\/)(ba)?sh$/i.test(String(shell)))
    throw new Error(`Only Bash runs hooks, and this one is for ${JSON.stringify(shell)}`)
  const { command, args } = written as { command: string; args?: Json[] }
  if (!args && /\$\{user_config\./.test(command))
    throw new Error('A shell would run the value of a user_config option. Pass it in "args"')
  return { type: 'command', command, ...(args && { args: args.map(String) }) }
}

/** How a person knows a handler. A URL's query may hold a key. */
export function labelOf(program: Program): string {
  if (program.type === 'command') return program.command
  return program.type === 'http' ? program.url.replace(/[?#].*/s, '') : head(program.prompt, 80)
}
