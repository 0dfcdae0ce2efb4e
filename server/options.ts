import { isAbsolute } from 'node:path'
import { TaploopError } from 'taploop'
import { schemaProblem } from 'taploop/plugins'
import type { ServerOptions } from './types.ts'

const defaults = {
  origins: [] as readonly string[],
  hosts: [] as readonly string[],
  idleMs: 300_000,
  maxOpenSessions: 2000,
  maxIdleEngines: 100,
  tokenMs: 24 * 3_600_000,
  drainMs: 25_000,
}

const names = { type: 'array', items: { type: 'string' } }
const amount = { type: 'integer', minimum: 0, maximum: 2 ** 31 - 1 }
const schema = {
  type: 'object',
  properties: {
    home: { type: 'string' },
    tenants: { type: 'object' },
    sessions: { type: 'object' },
    plugins: {},
    log: {},
    sandbox: { type: 'boolean' },
    origins: names,
    hosts: names,
    idleMs: amount,
    maxOpenSessions: { ...amount, minimum: 1 },
    maxIdleEngines: amount,
    tokenMs: amount,
    drainMs: amount,
    metricsToken: { type: 'string', minLength: 1 },
  },
  required: ['home'],
  additionalProperties: false,
}

/** The options, checked, with their defaults. */
export function settingsOf(options: ServerOptions): ServerOptions & typeof defaults {
  const given = Object.fromEntries(
    Object.entries(options ?? {}).filter(([, value]) => value !== undefined),
  )
  const problem =
    schemaProblem(schema, given) ??
    (isAbsolute(options.home) ? undefined : '"home" must be an absolute path')
  if (problem)
    throw new TaploopError('invalid_options', `The options of the server are wrong: ${problem}.`)
  return { ...defaults, ...given, home: options.home }
}
