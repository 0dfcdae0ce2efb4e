import type { IncomingMessage } from 'node:http'
import { promisify } from 'node:util'
import { brotliDecompress, unzip } from 'node:zlib'
import { messageOf, TaploopError } from 'taploop'
import { followRedirects, RedirectError } from 'taploop/kit'
import { get } from './connect.ts'
import type { Settings } from './options.ts'
import { fetchableUrl } from './urls.ts'

const decoders = new Map([
  ['gzip', promisify(unzip)],
  ['x-gzip', promisify(unzip)],
  ['deflate', promisify(unzip)],
  ['br', promisify(brotliDecompress)],
])

/** A server's last answer, decompressed. */
export interface Answer {
  readonly type: 'answer'
  readonly url: URL
  readonly status: number
  readonly contentType: string
  readonly bytes: Buffer
}

/** A redirect to another site, which the gate has not seen. */
export interface Moved {
  readonly type: 'moved'
  readonly url: URL
}

/** Fetches a URL, and follows redirects while they keep its scheme, host and port. */
export async function download(
  first: URL,
  settings: Settings,
  signal: AbortSignal,
): Promise<Answer | Moved> {
  let url = first
  try {
    const response = await followRedirects(
      first,
      target => get(target, settings, signal),
      (location, from) => {
        url = fetchableUrl(location, from)
        return url.origin === first.origin ? url : undefined
      },
    )
    if (url.origin !== first.origin) return { type: 'moved', url }
    const { statusCode: status = 0, headers } = response
    const bytes = await bodyOf(response, settings.maxBytes)
    return { type: 'answer', url, status, contentType: headers['content-type'] ?? '', bytes }
  } catch (cause) {
    if (cause instanceof TaploopError) throw cause
    if (cause instanceof RedirectError)
      throw new TaploopError(
        cause.code,
        `${first} redirects over 10 times. It may need cookies, which are never sent.`,
      )
    const way = settings.proxyFor(url) ? ' through the proxy' : ''
    const message = `Could not fetch ${url}${way}: ${reasonOf(cause)}.`
    throw new TaploopError('fetch_failed', message, { cause })
  }
}

async function bodyOf(response: IncomingMessage, maxBytes: number): Promise<Buffer> {
  const tooLarge = new TaploopError(
    'page_too_large',
    `The page is over ${maxBytes} bytes. Fetch a smaller one, or download it with a command.`,
  )
  if (Number(response.headers['content-length']) > maxBytes) throw tooLarge
  // One buffer, since a body that comes a byte at a time would cost an object for each.
  const room = Buffer.allocUnsafe(maxBytes)
  let size = 0
  for await (const chunk of response) {
    if (size + chunk.length > maxBytes) throw tooLarge
    size += chunk.copy(room, size)
  }
  const sent = room.subarray(0, size)

  const encoding = response.headers['content-encoding']?.toLowerCase() || 'identity'
  if (encoding === 'identity' || size === 0) return sent
  const decode = decoders.get(encoding)
  if (!decode) throw new Error(`it is compressed as "${encoding}", which is not supported`)
  return decode(sent, { maxOutputLength: maxBytes }).catch(error => {
    if (error.code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge
    throw new Error(`its ${encoding} data is damaged`)
  })
}

const reasons = new Map<unknown, string>([
  ['ENOTFOUND', 'no host has that name'],
  ['EAI_AGAIN', 'the name could not be looked up'],
  ['ECONNREFUSED', 'the connection was refused'],
  ['ECONNRESET', 'the connection broke before the page was complete'],
  ['EPROTO', 'the server does not speak TLS there'],
])

/** With several addresses the error is an aggregate, which has a code and no message. */
function reasonOf(error: unknown): string {
  const code = (error as NodeJS.ErrnoException | undefined)?.code
  return reasons.get(code) ?? (messageOf(error) || String(code))
}
