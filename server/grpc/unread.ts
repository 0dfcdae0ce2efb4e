import type { Http2Stream } from 'node:http2'
import { TaploopError } from 'taploop'

const maxUnread = 32 * 1024 * 1024

/**
 * Gives a function that admits a call, unless too much of its tenant's answers is unread. The Api
 * stops counting a request once it has an answer, which stays in memory until the client takes it.
 */
export function unreadLimit(): (tenant: string, stream: Http2Stream) => void {
  const open = new Map<string, Set<Http2Stream>>()
  return (tenant, stream) => {
    if (stream.destroyed) return
    const streams = open.get(tenant) ?? new Set()
    let unread = 0
    for (const each of streams) unread += each.writableLength
    if (unread > maxUnread) {
      const message = `Over ${maxUnread} bytes of this tenant's answers are unread. Try again.`
      throw new TaploopError('rate_limited', message)
    }
    open.set(tenant, streams.add(stream))
    stream.once('close', () => {
      streams.delete(stream)
      if (streams.size === 0) open.delete(tenant)
    })
  }
}
