// A server's entry, as people write it for Claude Code, VS Code, Copilot and others.
import { type JsonObject, TaploopError } from 'taploop'
import { isObject, schemaProblem } from 'taploop/kit'
import { isCommentKey, mcpEntriesIn } from 'taploop/kit/ecosystem'
import { serverName } from './names.ts'
import type { Declared } from './policy.ts'
import type { OAuthSettings } from './types.ts'

type Scalar = string | number | boolean

/** An entry in one spelling, with its variables as they are written. */
export interface Entry {
  /** Absent for a URL that may be of either transport. */
  readonly type?: 'stdio' | 'http' | 'sse'
  readonly command?: string
  readonly args?: readonly Scalar[]
  readonly env?: Readonly<Record<string, Scalar | null>>
  readonly envFile?: string
  readonly cwd?: string
  readonly url?: string
  readonly headers?: Readonly<Record<string, string>>
  readonly headersHelper?: string
  readonly oauth?: Omit<OAuthSettings, 'scopes'> & { readonly scopes?: string | readonly string[] }
  readonly tools?: readonly string[]
  readonly timeout?: number
  readonly alwaysLoad?: boolean
  readonly disabled?: boolean
}

const types: Readonly<Record<string, Entry['type']>> = {
  stdio: 'stdio',
  local: 'stdio',
  http: 'http',
  'streamable-http': 'http',
  streamableHttp: 'http',
  sse: 'sse',
}

/** A number of milliseconds that a timer can hold. */
export const duration = { type: 'integer', minimum: 1, maximum: 2 ** 31 - 1 }
const text = { type: 'string', pattern: '^[^\\u0000]*$' }
const scalar = { ...text, type: ['string', 'number', 'boolean'] }
const flag = { type: 'boolean' }
const oauth = {
  clientId: text,
  clientSecret: text,
  clientMetadataUrl: { type: 'string', pattern: '^https://[^/]+/.' },
  callbackPort: { type: 'integer', minimum: 1, maximum: 65_535 },
  scopes: { type: ['string', 'array'], items: text },
}
const common = {
  type: { enum: Object.keys(types) },
  tools: { type: ['array', 'string'], items: text },
  timeout: duration,
  alwaysLoad: flag,
  disabled: flag,
  enabled: flag,
  // For people and catalogues to read.
  ...{ description: {}, gallery: {}, version: {} },
}
const local = {
  command: text,
  args: { type: 'array', items: scalar },
  env: { type: 'object', additionalProperties: { ...scalar, type: [...scalar.type, 'null'] } },
  envFile: text,
  cwd: text,
}
const remote = {
  url: text,
  serverUrl: text,
  httpUrl: text,
  headers: { type: 'object', additionalProperties: text },
  headersHelper: text,
  oauth: { type: 'object', properties: oauth },
}
const schema = { type: 'object', properties: { ...common, ...local, ...remote } }

/** The servers in what `.mcp.json` holds. */
export function declaredIn(file: JsonObject, from: Omit<Declared, 'name' | 'entry'>): Declared[] {
  const prefix = from.bundle ? `plugin_${from.bundle.name}_` : ''
  const inputs = [file.inputs].flat().filter(isObject) as JsonObject[]
  return mcpEntriesIn(file).map(([name, entry]) => {
    return { ...from, name: serverName(prefix + name), entry, inputs }
  })
}

/** Checks an entry, and tells `warn` of whatever in it has no effect. */
export function readEntry(given: unknown, warn: (problem: string) => void): Entry {
  const problem = schemaProblem(schema, given)
  if (problem) refuse(`Its entry is not valid: ${problem}.`)
  const written = given as Entry & { serverUrl?: string; httpUrl?: string; enabled?: boolean }
  if (written.disabled || written.enabled === false)
    refuse(
      `Its entry says ${written.disabled ? '"disabled"' : '"enabled": false'}.`,
      'mcp_disabled',
    )
  const url = written.url ?? written.serverUrl ?? written.httpUrl
  const type = written.type ? types[written.type] : url ? undefined : 'stdio'

  const [own, other] = type === 'stdio' ? [local, remote] : [remote, local]
  for (const [key, value] of Object.entries(written)) {
    const isEmpty = typeof value === 'object' && Object.keys(value ?? {}).length === 0
    if (isEmpty || isCommentKey(key) || Object.hasOwn({ ...common, ...own }, key)) continue
    const kind = type === 'stdio' ? 'local' : 'remote'
    const why = Object.hasOwn(other, key) ? `is not for a ${kind} server` : 'is not supported'
    warn(`"${key}" ${why}, and is ignored.`)
  }
  for (const key of Object.keys(written.oauth ?? {}))
    if (!Object.hasOwn(oauth, key)) warn(`"oauth.${key}" is not supported, and is ignored.`)

  let { timeout, command, args } = written
  // Some clients count it in seconds, and here every call would then fail.
  if (timeout && timeout < 1000) {
    warn(
      `"timeout" counts milliseconds, so ${timeout} is ignored. For seconds, write ${timeout}000.`,
    )
    timeout = undefined
  }
  // A whole command line. A path may have spaces, and quotes would take a shell.
  if (command && !args?.length && /^[\w.-]+ [^"'\\]+$/.test(command))
    [command, ...args] = command.trim().split(/ +/)
  const tools = written.tools && [written.tools].flat()
  return { ...written, type, url, timeout, command, args, tools }
}

/** Throws the reason why a server cannot be used. */
export function refuse(message: string, code = 'invalid_mcp_server'): never {
  throw new TaploopError(code, message)
}
