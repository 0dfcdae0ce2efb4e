import type { Json, JsonObject } from 'taploop'
import { schemaProblem } from 'taploop/kit'
import type { Handler } from './types.ts'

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
}

const programSchema = {
  type: 'object',
  properties: {
    command: { type: 'string', pattern: '\\S' },
    args: { type: 'array', items: { type: ['string', 'number', 'boolean'] } },
  },
  required: ['command'],
}

/** The fields that say when and how a handler runs. A faulty one has its default. */
export function settingsOf(written: JsonObject, mistakes: string[]): Omit<Handler, 'command'> {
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
export function programOf(
  written: JsonObject,
  mistakes: string[],
): Pick<Handler, 'command' | 'args'> {
  const { type, shell } = written
  if (type && !/^command$/i.test(String(type).trim()))
    throw new Error(`Only handlers of type "command" run, and this one is ${JSON.stringify(type)}`)
  if (shell && !/(^|\/)(ba)?sh$/i.test(String(shell)))
    throw new Error(`Only Bash runs hooks, and this one is for ${JSON.stringify(shell)}`)
  const problem = schemaProblem(programSchema, written)
  if (problem) throw new Error(problem)
  const { command, args } = written as { command: string; args?: Json[] }
  if (!args && /\$\{user_config\./.test(command))
    throw new Error('A shell would run the value of a user_config option. Pass it in "args"')
  if (type !== 'command') mistakes.push('it needs "type": "command"')
  return { command, ...(args && { args: args.map(String) }) }
}
