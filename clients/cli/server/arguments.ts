import { join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { homeFolder } from '../../common/setup/home.ts'
import { checkShape, type Shapes, withAdvice } from '../setup/usage.ts'

export const usage = `Usage: taploop serve [options]
       taploop worker --temporal HOST:PORT [--sandbox …] [--max-sessions N] [--drain-seconds N]
       taploop tenant add NAME --root DIR [settings] | set NAME [settings] | list | remove NAME
       taploop key issue TENANT [--label TEXT] | list [TENANT] | revoke ID
       taploop operator issue [--label TEXT] | list | revoke ID
       taploop database copy [--home DIR] [--tenant NAME]
       taploop gateway [--settings FILE] [options of "serve"]
       taploop gateway pairings | approve CODE | refuse CODE | users | revoke CHANNEL:ID

All take --state DIR, the server's folder (default: "server" in TAPLOOP_HOME). Changes take effect
in a running server. "key issue" and the lists take --output json.
"operator" manages the keys to the operator's pages of the web interface.

With TAPLOOP_DATABASE_URL, or --database URL, tenants, keys, sessions and grants are in PostgreSQL.
"database copy" copies the server's folder in, or with --tenant a home folder (default TAPLOOP_HOME).

"gateway" is "serve" with chat channels. Its settings are in gateway.json in the server's folder.

A tenant's settings
  --root DIR                 the folder that holds all that it works on
  --options FILE             its models, keys and other options of defaultPlugins, as JSON; - is stdin
  --limit NAME=N             such as openSessions=20, or openSessions=default; may be repeated
  --allow WHAT, --forbid WHAT  admin, trust or unconfinedShell; may be repeated
Options of "serve"
  --host ADDRESS, --port N   default: 127.0.0.1 and 7420
  --grpc-port N              serve gRPC too
  --tls-cert FILE, --tls-key FILE
  --insecure                 allow an address other than loopback without TLS
  --allow-origin URL         a site whose pages may connect; may be repeated
  --allow-host NAME          a name that the server goes by; may be repeated
  --public-url URL           where people reach it, for login links; its name is allowed
  --no-web                   serve no web interface
  --sandbox auto|on|off      default: auto, which uses it if it works
  --metrics-token-file FILE  the bearer token of /metrics (default: loopback only)
  --max-sessions N           sessions in memory (default 2000)
  --idle-seconds N           until an idle session leaves memory (default 300)
  --token-seconds N          how long a session token lasts (default 86400)
  --drain-seconds N          how long turns may go on after SIGTERM (default 25)
In a cluster, for "serve" and "worker"
  --temporal HOST:PORT       makes "serve" a front, which leaves sessions to workers
  --temporal-namespace NAME, --temporal-queue NAME  default: default and taploop
  --temporal-ca FILE, --temporal-cert FILE, --temporal-key FILE, --temporal-api-key-file FILE
  --takeover-seconds N       of "serve": how long a worker may be silent (default 6)`

const text = { type: 'string' } as const
const list = { type: 'string', multiple: true } as const
const settings = { root: text, options: text, limit: list, allow: list, forbid: list }
const temporal = {
  temporal: text,
  'temporal-namespace': text,
  'temporal-queue': text,
  'temporal-ca': text,
  'temporal-cert': text,
  'temporal-key': text,
  'temporal-api-key-file': text,
} as const
const serving = {
  ...temporal,
  'takeover-seconds': text,
  host: text,
  port: text,
  'grpc-port': text,
  'tls-cert': text,
  'tls-key': text,
  insecure: { type: 'boolean' },
  'allow-origin': list,
  'allow-host': list,
  'public-url': text,
  'no-web': { type: 'boolean' },
  sandbox: text,
  'metrics-token-file': text,
  'max-sessions': text,
  'idle-seconds': text,
  'token-seconds': text,
  'drain-seconds': text,
} as const
const options = {
  ...settings,
  ...serving,
  state: text,
  database: text,
  home: text,
  tenant: text,
  settings: text,
  label: text,
  output: text,
  help: { type: 'boolean', short: 'h' },
} as const

const shapes: Shapes = {
  serve: [0, 0, ...Object.keys(serving)],
  worker: [0, 0, ...Object.keys(temporal), 'sandbox', 'max-sessions', 'drain-seconds'],
  'tenant add': [1, 1, ...Object.keys(settings)],
  'tenant set': [1, 1, ...Object.keys(settings)],
  'tenant list': [0, 0, 'output'],
  'tenant remove': [1, 1],
  'key issue': [1, 1, 'label', 'output'],
  'key list': [0, 1, 'output'],
  'key revoke': [1, 1],
  'operator issue': [0, 0, 'label', 'output'],
  'operator list': [0, 0, 'output'],
  'operator revoke': [1, 1],
  gateway: [
    0,
    0,
    'settings',
    ...Object.keys(serving).filter(flag => !/^(temporal|takeover)/.test(flag)),
  ],
  'gateway pairings': [0, 0, 'output'],
  'gateway approve': [1, 1],
  'gateway refuse': [1, 1],
  'gateway users': [0, 0, 'output'],
  'gateway revoke': [1, 1],
  'database copy': [0, 0, 'home', 'tenant', 'output'],
}

const words: Readonly<Record<string, string>> = {
  'key revoke': "a key's id",
  'operator revoke': "a key's id",
  'gateway approve': 'a pairing code',
  'gateway refuse': 'a pairing code',
  'gateway revoke': "a user's id",
}

/** What one of the server's commands was asked for. */
export interface Request {
  readonly verb: string
  /** A tenant's name or a key's id, or else empty. */
  readonly word: string
  readonly home: string
  /** The URL of PostgreSQL, which may hold a password. */
  readonly database: string | undefined
  readonly flags: ReturnType<typeof parseArgs<{ options: typeof options }>>['values']
}

/** Reads the arguments of `serve`, `tenant`, `key` or `database`, and refuses any that do not belong. */
export function parseRequest(name: string, args: string[]): Request {
  return withAdvice(`See taploop ${name} --help.`, () => {
    const { values: flags, positionals } = parseArgs({ args, options, allowPositionals: true })
    // Other errors quote a word, and this one may hold a password.
    if (positionals.some(word => word.includes('://')))
      throw new Error('A URL goes in TAPLOOP_DATABASE_URL, or after --database')
    const isAlone = /^(serve|worker)$/.test(name) || (name === 'gateway' && !positionals[0])
    const verb = isAlone ? name : `${name} ${positionals.shift() ?? 'list'}`
    const home = resolve(flags.state ?? join(homeFolder(process.env), 'server'))
    const database = flags.database ?? (process.env.TAPLOOP_DATABASE_URL || undefined)
    const request = { verb, word: positionals[0] ?? '', home, database, flags }
    if (flags.help) return { ...request, verb: 'help' }
    const { state: _state, database: _database, ...own } = flags
    const [least, most] = checkShape(shapes, verb, own)
    const isFront = verb === 'serve' && flags.temporal !== undefined
    const misplaced = Object.keys(flags).find(flag =>
      isFront ? /^(sandbox|max-sessions)$/.test(flag) : /^(temporal|takeover)-/.test(flag),
    )
    if (misplaced && verb === 'serve')
      throw new Error(`--${misplaced} ${isFront ? 'is for the workers' : 'needs --temporal'}`)
    const blank = Object.entries(flags).find(([, value]) => value === '')
    if (blank) throw new Error(`--${blank[0]} is empty`)
    if (positionals.length < least)
      throw new Error(`"${verb}" needs ${words[verb] ?? "a tenant's name"}`)
    if (positionals.length > most) throw new Error(`"${verb}" was given a word too many`)
    if (!/^(auto|on|off)$/.test(flags.sandbox ?? 'auto'))
      throw new Error('--sandbox takes auto, on or off')
    return request
  })
}

/** The value of a flag that takes a whole number, times `unit`. */
export function wholeNumber(flag: string, value: string | undefined, unit = 1): number | undefined {
  if (value === undefined) return undefined
  if (/^\d+$/.test(value)) return Number(value) * unit
  throw new Error(`--${flag} takes a whole number, not "${value}".`)
}
