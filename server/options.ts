import { isAbsolute } from 'node:path'
import { type JsonObject, TaploopError } from 'taploop'
import { objectSchema } from 'taploop/kit'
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
const schema = objectSchema(
  {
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
    proxyVariables: { type: 'object' },
    metricsToken: { type: 'string', minLength: 1 },
  },
  'home',
)

/** The options, checked, with their defaults. */
export function settingsOf(options: ServerOptions): ServerOptions & typeof defaults {
  const given = checkOptions('the server', schema, options)
  if (!isAbsolute(options.home)) throw wrongOptions('the server', '"home" must be an absolute path')
  return { ...defaults, ...given, home: options.home }
}

/** Gives the options that are not `undefined`. Throws unless those fit the schema. */
export function checkOptions(whose: string, schema: JsonObject, options: object): object {
  const given = Object.fromEntries(
    Object.entries(options ?? {}).filter(([, value]) => value !== undefined),
  )
  const problem = schemaProblem(schema, given)
  if (problem) throw wrongOptions(whose, problem)
  return given
}

/** The error for options that `whose` cannot work with. */
export function wrongOptions(whose: string, problem: string): TaploopError {
  return new TaploopError('invalid_options', `The options of ${whose} are wrong: ${problem}.`)
}
