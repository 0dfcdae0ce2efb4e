import type { IncomingMessage } from 'node:http'
import { isIP } from 'node:net'
import { TaploopError } from 'taploop'
import { httpRequest, ProxyError, publicAddresses } from 'taploop/kit'
import type { Settings } from './options.ts'

const headers = {
  'user-agent': 'Taploop',
  accept: 'text/markdown, text/html;q=0.9, */*;q=0.8',
  'accept-encoding': 'gzip, br',
}

/** Names that only a private network can know. */
const internalName =
  /^[^.]*\.?$|\.(localhost|local|localdomain|internal|intranet|lan|home|corp|svc|arpa)\.?$/

/**
 * Sends one GET, to an address that has passed the check. Aborting `signal` closes the socket.
 * A proxy may look a name up by itself only for `https`: an internal server that a stranger's name
 * leads to has no certificate for that name, and so gets no request.
 */
export async function get(
  url: URL,
  settings: Settings,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const host = url.hostname.replace(/^\[|\]$/g, '')
  const proxy = settings.proxyFor(url)
  const send = (addresses?: string[]) => httpRequest(url, { proxy, addresses, headers, signal })
  const isProxiedName = Boolean(proxy) && !isIP(host)
  const mayGoByName = isProxiedName && url.protocol === 'https:' && !internalName.test(host)

  const lookUp = async () => settings.resolve(host)
  const found = isIP(host)
    ? [host]
    : await lookUp().catch(error => (isProxiedName ? [] : Promise.reject(error)))
  if (found.length > 0)
    return send(await permitted(host, found, settings)).catch(error => {
      // Many proxies allow sites by name, and no bare address.
      if (mayGoByName && error instanceof ProxyError && error.status === 403) return send()
      throw error
    })
  if (mayGoByName) return send()
  if (!isProxiedName) throw new Error('the name has no address')
  throw new TaploopError(
    'address_refused',
    `This machine cannot look up ${host} to check its address, so nothing was sent. ` +
      'The proxy is asked only for an https URL with a public name.',
  )
}

async function permitted(
  host: string,
  found: readonly string[],
  { allowAddresses }: Settings,
): Promise<string[]> {
  const { addresses, refused } = await publicAddresses(found, allowAddresses)
  if (addresses.length > 0) return addresses
  // Only the kind: what an internal name resolves to is not the model's to learn.
  throw new TaploopError(
    'address_refused',
    `${host} is not a public address (${refused.join(', ')}), so nothing was sent. ` +
      'Only the option "allowAddresses" of web-fetch can allow it.',
  )
}
