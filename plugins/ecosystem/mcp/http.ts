import { proxiedFetch } from 'taploop/kit'
import { headersFrom } from './headers-helper.ts'
import type { Secrets } from './secrets.ts'
import { maxMessageBytes } from './stdio.ts'
import type { Remote } from './types.ts'

/** What the SDK makes its requests with. */
export type Fetch = ReturnType<typeof proxiedFetch>

/**
 * Requests to a server and to its authorization server. Given to the SDK as an option, the entry's
 * headers would go to both. `closing` stops a `headersHelper` that still runs.
 */
export function fetchFor(
  remote: Remote,
  secrets: Secrets,
  closing: AbortSignal,
  tooLarge?: (why: string) => void,
): Fetch {
  const send = proxiedFetch(remote.proxyVariables)
  const { helper } = remote
  let made: Promise<Headers> | undefined

  async function toServer(url: string | URL, init?: RequestInit, again = false): Promise<Response> {
    made ??= helper && headersFrom(helper, closing)
    const used = made
    const forget = (): void => {
      if (made === used) made = undefined
    }
    used?.catch(forget)
    const headers = new Headers(remote.headers)
    for (const each of [await used, init?.headers])
      for (const [name, value] of new Headers(each)) headers.set(name, value)
    secrets.add([...((await used)?.values() ?? []), headers.get('authorization')])
    const response = await send(url, { ...init, headers })
    if (!helper || again || ![401, 403].includes(response.status)) return response
    // A refused request has not run, and the helper's key may have expired.
    await response.body?.cancel()
    forget()
    return toServer(url, init, true)
  }

  return async (url, init) => {
    const isOwn = new URL(url).origin === new URL(remote.url).origin
    return bounded(await (isOwn ? toServer : send)(url, init), tooLarge)
  }
}

/** Limits an answer or, in an event stream, each event. */
function bounded(response: Response, tooLarge?: (why: string) => void): Response {
  const hasEvents = /^text\/event-stream/i.test(response.headers.get('content-type') ?? '')
  let size = 0
  let before = ''
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      size += chunk.length
      if (size > maxMessageBytes) {
        const why = `It sent a message of more than ${maxMessageBytes} bytes.`
        tooLarge?.(why)
        throw new Error(why)
      }
      output.enqueue(chunk)
      if (!hasEvents) return
      const text = before + Buffer.from(chunk).toString('latin1')
      const blankLine = Math.max(...['\n\n', '\r\r', '\n\r'].map(end => text.lastIndexOf(end)))
      if (blankLine >= 0) size = text.length - blankLine - 2
      before = text.slice(-1)
    },
  })
  return response.body ? new Response(response.body.pipeThrough(limit), response) : response
}
