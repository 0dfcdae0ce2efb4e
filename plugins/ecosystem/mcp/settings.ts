import { dirname, isAbsolute } from 'node:path'
import { liesIn, localFiles } from 'taploop/kit/workspace'
import { type Entry, readEntry, refuse } from './entry.ts'
import { type Declared, type Place, refusalOf } from './policy.ts'
import { argsWithProject } from './project-paths.ts'
import type { Address, Helper, Local, Remote, Strings } from './types.ts'
import { expander } from './variables.ts'

/** An entry that can be used. */
export interface Resolved extends Pick<Entry, 'timeout' | 'alwaysLoad' | 'tools'> {
  readonly address: Address
  readonly warnings: readonly string[]
}

/** An entry on its way to an address. */
interface Context extends Declared, Place {
  readonly entry: Entry
  /** What `CLAUDE_PROJECT_DIR` is. */
  readonly folder: string
  readonly env: Strings
  expand(value: unknown): string
  warn(problem: string): void
}

/** Checks an entry and expands its variables. Throws the reason why it cannot be used. */
export function resolveServer(declared: Declared, place: Place): Resolved {
  const checkSettings = (address?: Address): void => {
    const refusal = refusalOf(declared, place, address)
    if (refusal) refuse(refusal, 'mcp_disabled')
  }
  // First, so that nobody is told to trust a folder for a server that is turned off.
  checkSettings()
  const resolved = resolveEntry(declared, place)
  checkSettings(resolved.address)
  return resolved
}

function resolveEntry(declared: Declared, place: Place): Resolved {
  const { origin, scope, bundle, unreadable } = declared
  const { workspace, trusted } = place
  if (unreadable) refuse(unreadable, 'invalid_settings')
  if (scope === 'project' && !trusted)
    refuse(
      'It waits until the folder is trusted (--trust on the command line).',
      'folder_untrusted',
    )
  const warnings = new Set<string>()
  const warn = (problem: string): void => void warnings.add(problem)
  const entry = readEntry(declared.entry, warn)
  const folder = scope === 'project' && !bundle ? dirname(origin) : workspace.root
  // A project's variables, such as NODE_OPTIONS, must not reach a program outside its sandbox.
  // Nor may a project on another machine put this machine's variables into a URL or a header.
  const env = {
    ...(scope === 'project' ? workspace.env : (workspace.hostEnv ?? workspace.env)),
    ...((workspace.local || scope === 'project') && place.settings?.env),
  }
  const expand = expander(declared, env, folder, warn)
  const context = { ...declared, ...place, entry, folder, env, expand, warn }
  const address =
    entry.type === 'stdio' ? localOf(context) : checkedRemote(remoteOf(context), warnings)
  const { timeout, alwaysLoad, tools } = entry
  return { address, timeout, alwaysLoad, tools, warnings: [...warnings] }
}

function expandAll({ expand }: Context, values: object = {}): Strings {
  const given = Object.entries(values).filter(([, value]) => value != null)
  return Object.fromEntries(given.map(([name, value]) => [name, expand(value)]))
}

/** The folder and variables of a program that an entry starts, unless it may start none. */
function placeOfProgram(context: Context, what: string): Pick<Local, 'cwd' | 'env'> {
  const { workspace, trusted, scope, bundle, entry, folder, env } = context
  // Any other workspace may confine, and has no way to start a program with an input stream.
  const { local, hostEnv } = workspace
  if (!local && (scope === 'project' || scope === 'session'))
    refuse(
      `${what} would run outside the ${hostEnv ? 'workspace, on this machine' : 'sandbox'}. To allow that, move it to mcp.json in the home folder.`,
      'mcp_outside_sandbox',
    )
  // On this machine, the path of a project that lies elsewhere names other files.
  if (hostEnv && /\$\{(CLAUDE_PROJECT_DIR|workspaceFolder\b)/.test(JSON.stringify(entry)))
    refuse(
      `${what} would run on this machine, and CLAUDE_PROJECT_DIR is a folder elsewhere.`,
      'mcp_outside_sandbox',
    )
  const { CLAUDE_PROJECT_DIR: _, ...ofBundle } = bundle?.variables ?? {}
  // `npx` and `python -m` run code that they find in the folder where they start.
  const cwd = trusted && local ? folder : undefined
  return { cwd, env: { ...env, ...(hostEnv ? ofBundle : bundle?.variables) } }
}

function localOf(context: Context): Local {
  const { workspace, trusted, confined, bundle, entry, folder, expand, warn } = context
  const { hostEnv } = workspace
  if (!entry.command) refuse('Its entry needs a "command" or a "url".')
  const usual = placeOfProgram(context, 'It')
  const pathIn = (field: 'cwd' | 'envFile'): string | undefined => {
    if (entry[field] === undefined) return undefined
    const path = expand(entry[field])
    if (!usual.cwd && !isAbsolute(path) && !/^~(\/|$)/.test(path))
      refuse(
        `Its "${field}" is relative, so it could run the code of a folder that is ${trusted ? 'sandboxed' : 'not trusted'}. Make it absolute.`,
        trusted ? 'mcp_outside_sandbox' : 'folder_untrusted',
      )
    return (hostEnv ? localFiles(folder, hostEnv) : workspace).resolve(path, folder)
  }
  const cwd = pathIn('cwd') ?? usual.cwd
  const envFile = pathIn('envFile')
  // Variables such as NODE_OPTIONS run code, so the project's file needs the project's rights.
  if (envFile && !usual.cwd && !hostEnv && liesIn(folder, envFile))
    refuse(
      `Its "envFile" is the project's, and could run code from a folder that is ${trusted ? 'sandboxed' : 'not trusted'}.`,
      trusted ? 'mcp_outside_sandbox' : 'folder_untrusted',
    )
  // A tenant could put a link in its folder's place, and the server is not confined.
  const root = hostEnv || (confined && !workspace.local) ? undefined : folder
  const command = expand(entry.command)
  const written = (entry.args ?? []).map(expand)
  const args = root && !cwd ? argsWithProject(command, written, root) : written
  const lost = !cwd && !bundle && args.find(arg => /^\.\.?(\/|$)/.test(arg))
  if (lost)
    warn(
      `It starts in an empty folder, so "${lost}" is not in the project. To mean the project, write \${CLAUDE_PROJECT_DIR}.`,
    )
  const own = expandAll(context, entry.env)
  const inherited = Object.entries(usual.env).filter(([name]) => entry.env?.[name] !== null)
  return {
    type: 'stdio',
    command,
    args,
    env: { ...Object.fromEntries(inherited), ...own },
    envFile: envFile ? { path: envFile, except: Object.keys(entry.env ?? {}) } : undefined,
    cwd,
    root,
    // With an absolute `cwd`, the entry itself says where its paths start.
    bundleRoot: isAbsolute(expand(entry.cwd ?? ''))
      ? undefined
      : bundle?.variables.CLAUDE_PLUGIN_ROOT,
  }
}

function remoteOf(context: Context): Remote {
  const { proxyVariables, entry, expand } = context
  const url = expand(entry.url ?? '')
  const { clientId, clientSecret, clientMetadataUrl, callbackPort, scopes } = entry.oauth ?? {}
  if (clientSecret && !clientId) refuse('Its "oauth.clientSecret" needs an "oauth.clientId".')
  const texts = {
    clientId,
    clientSecret,
    clientMetadataUrl,
    scopes: scopes && [scopes].flat().join(' '),
  }
  return {
    type: entry.type as Remote['type'],
    url,
    // `${KEY:-}` is how an entry says that a header is optional.
    headers: Object.fromEntries(
      Object.entries(expandAll(context, entry.headers)).filter(([, value]) => value !== ''),
    ),
    helper: helperOf(context, url),
    oauth: entry.oauth && { ...expandAll(context, texts), callbackPort },
    proxyVariables,
  }
}

/** The shell expands its variables, so that a folder's name is never read as code. */
function helperOf(context: Context, url: string): Helper | undefined {
  const { name, bundle, entry, folder, workspace } = context
  if (!entry.headersHelper) return undefined
  const { cwd, env } = placeOfProgram(context, 'Its headersHelper')
  return {
    script: entry.headersHelper,
    cwd: bundle?.variables.CLAUDE_PLUGIN_ROOT ?? cwd,
    root: folder,
    env: {
      ...env,
      ...(!workspace.hostEnv && { CLAUDE_PROJECT_DIR: folder }),
      CLAUDE_CODE_MCP_SERVER_NAME: name,
      CLAUDE_CODE_MCP_SERVER_URL: url,
    },
  }
}

/** The platform's own errors would quote the value, which may be a key. */
function checkedRemote(remote: Remote, warnings: Iterable<string>): Remote {
  const url = URL.canParse(remote.url) ? new URL(remote.url) : undefined
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
    refuse(
      ['Its "url" must be an http or https URL with no user or password.', ...warnings].join(' '),
    )
  for (const header of Object.entries(remote.headers)) {
    try {
      new Headers([header])
    } catch {
      refuse(`Its header ${JSON.stringify(header[0])} has a character that HTTP does not allow.`)
    }
  }
  return remote
}
