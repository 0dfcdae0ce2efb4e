import type { IncomingMessage } from 'node:http'

const maxRedirects = 10
const redirectStatuses = new Set([301, 302, 303, 307, 308])

/** A redirect that is not followed. Its message names no URL, since one may hold a secret. */
export class RedirectError extends Error {
  readonly code: 'too_many_redirects' | 'unsafe_redirect'

  constructor(code: RedirectError['code'], message: string) {
    super(message)
    this.code = code
  }
}

/** Where a redirect leads, unless that is off the web or from `https` to `http`. */
export function safeRedirect(location: string, from: URL): URL {
  const to = new URL(location, from)
  if (to.protocol === 'https:' || to.protocol === from.protocol) return to
  throw new RedirectError('unsafe_redirect', 'it redirects to an address that is less safe')
}

/**
 * Gives the first answer that is no redirect, or for which `next` names no URL. `send` makes each
 * request anew, so a header or proxy reaches another origin only if it is chosen for that one too.
 */
export async function followRedirects(
  first: URL,
  send: (url: URL) => Promise<IncomingMessage>,
  next: (location: string, from: URL, response: IncomingMessage) => URL | undefined = safeRedirect,
): Promise<IncomingMessage> {
  for (let url = first, count = 0; count <= maxRedirects; count++) {
    const response = await send(url)
    const { location } = response.headers
    if (!redirectStatuses.has(response.statusCode ?? 0) || location === undefined) return response
    response.destroy()
    // Node reads headers as Latin-1, and servers send UTF-8.
    const to = next(Buffer.from(location, 'latin1').toString(), url, response)
    if (!to) return response
    url = to
  }
  throw new RedirectError('too_many_redirects', `more than ${maxRedirects} redirects`)
}
