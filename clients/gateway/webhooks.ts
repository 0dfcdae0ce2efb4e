import type { IncomingMessage } from 'node:http'
import { hosting, type Route } from 'taploop/server'
import type { ChannelRunner } from './channel-runner.ts'
import type { WebhookResponse } from './types.ts'

const maxBytes = 1024 * 1024

/** Hands a POST to `/channels/NAME` to that channel. */
export function webhooks(runners: ReadonlyMap<string, ChannelRunner>): Route {
  return async (request, response) => {
    const runner = runners.get(/^\/channels\/(\w+)(\?|$)/.exec(request.url ?? '')?.[1] ?? '')
    if (!runner?.entry.channel.webhook || request.method !== 'POST') return false
    const { status, body = {} } = await answer(runner, request)
    const headers = { 'content-type': 'application/json' }
    response.writeHead(status, request.complete ? headers : { ...headers, connection: 'close' })
    response.end(JSON.stringify(body))
    return true
  }
}

async function answer(runner: ChannelRunner, request: IncomingMessage): Promise<WebhookResponse> {
  if (!runner.isStarted) return { status: 503 }
  const { headers } = request
  try {
    const body = await hosting.readUpTo(request, maxBytes)
    if (!body) return { status: 413 }
    return (await runner.entry.channel.webhook?.({ headers, body })) ?? { status: 404 }
  } catch (error) {
    if (request.complete) runner.log('error', 'webhook.failed', { problem: runner.explain(error) })
    // The platform delivers it again.
    return { status: 503 }
  }
}
