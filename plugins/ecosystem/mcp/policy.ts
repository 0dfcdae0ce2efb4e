import { isDeepStrictEqual } from 'node:util'
import type { JsonObject } from 'taploop'
import type { Bundle, ServerPattern, SettingsService, WorkspaceService } from 'taploop/kit'
import { matchesWildcard } from 'taploop/kit'
import { expandVariables } from 'taploop/kit/ecosystem'
import { serverName } from './names.ts'
import type { Address, Strings } from './types.ts'

/** The session that a server is to run for. */
export interface Place {
  readonly workspace: Pick<WorkspaceService, 'root' | 'env' | 'hostEnv' | 'resolve' | 'local'>
  readonly trusted: boolean
  /** The session is a tenant's, who must not act on the machine outside its workspace. */
  readonly confined: boolean
  readonly settings?: SettingsService
  readonly proxyVariables: Strings
}

/** One server's entry, and where it is from. */
export interface Declared {
  readonly name: string
  readonly entry: unknown
  readonly origin: string
  readonly scope: 'user' | 'project' | 'options' | 'session'
  readonly bundle?: Bundle
  /** The `inputs` of a file that was written for VS Code. */
  readonly inputs?: readonly JsonObject[]
  /** Why its file could not be read. It then stands for all of that file's servers. */
  readonly unreadable?: string
}

/** Why the settings files keep a server from running. Without an address, only by its name. */
export function refusalOf(
  { name, scope, bundle }: Declared,
  { settings, trusted, workspace }: Place,
  address?: Address,
): string | undefined {
  const files = settings?.files ?? []
  // Never from the project's own variables, which could change what the user's lists mean.
  const env = workspace.hostEnv ?? workspace.env
  const expand = (text: string): string => expandVariables(text, name => env[name])
  const isNamed = (written?: string): boolean =>
    written !== undefined && serverName(written) === name
  const isAt = ({ serverUrl, serverCommand }: ServerPattern): boolean =>
    address?.type === 'stdio'
      ? isDeepStrictEqual(serverCommand?.map(expand), [address.command, ...address.args])
      : Boolean(address && serverUrl && matchesUrl(expand(serverUrl), new URL(address.url)))

  for (const { path, values } of files) {
    if (scope === 'project' && !bundle && values.disabledMcpjsonServers?.some(isNamed))
      return `disabledMcpjsonServers in ${path} turns it off.`
    if (values.deniedMcpServers?.some(each => isNamed(each.serverName) || isAt(each)))
      return `deniedMcpServers in ${path} turns it off.`
  }
  if (!address) return undefined

  const listing = files.filter(({ values }) => values.allowedMcpServers)
  const key = address.type === 'stdio' ? 'serverCommand' : 'serverUrl'
  const refusing = listing.find(file => {
    // The lists add up, but a folder that is not trusted adds nothing to the user's.
    const from = listing.filter(each => trusted || file.scope === 'project' || each === file)
    const allowed = from.flatMap(({ values }) => values.allowedMcpServers ?? [])
    // Anyone can choose a name, so it counts only where no entry gives an address.
    const byAddress = allowed.some(each => key in each)
    return !allowed.some(each => (byAddress ? isAt(each) : isNamed(each.serverName)))
  })
  return refusing && `allowedMcpServers in ${refusing.path} does not list it.`
}

/** Part by part, so that a `*` in the host cannot reach into the path. */
function matchesUrl(pattern: string, { protocol, hostname, port, pathname, search }: URL): boolean {
  const [, scheme = '*', site = '', path] = /^(?:([^:/]*):\/\/)?([^/]*)(.*)$/s.exec(pattern) ?? []
  const host = hostname.replace(/\.$/, '')
  const withPort = `${host}:${port || (protocol === 'https:' ? 443 : 80)}`
  const wanted = site.toLowerCase().replace(/\.(?=:|$)/, '')
  return (
    matchesWildcard(`${scheme.toLowerCase()}:`, protocol) &&
    (matchesWildcard(wanted, withPort) || (!port && matchesWildcard(wanted, host))) &&
    (!path || [pathname, pathname + search].some(each => matchesWildcard(path, each)))
  )
}
