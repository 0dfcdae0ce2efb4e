import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo, Socket } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { messageOf } from 'taploop'
import { sendAnswer, sendHttp } from './answer.ts'
import { messagesProtocol } from './anthropic.ts'
import type { Body } from './anthropic-wire.ts'
import { chatProtocol } from './chat.ts'
import { responsesProtocol } from './responses.ts'
import { sealOf } from './responses-items.ts'
import { demand, Refused } from './rules.ts'
import { signer } from './signatures.ts'
import type {
  Protocol,
  Refusal,
  ScriptedServer,
  ServerLookup,
  ServerOptions,
  ServerProvider,
  ServerRequest,
  ServerResponder,
  ServerStep,
} from './types.ts'

const endpoints = new Map<string, { provider: ServerProvider; protocol: Protocol }>([
  ['POST /v1/messages', { provider: 'anthropic', protocol: messagesProtocol }],
  ['POST /v1/responses', { provider: 'openai', protocol: responsesProtocol }],
  ['POST /v1/chat/completions', { provider: 'openai-compatible', protocol: chatProtocol }],
])

/** For the server's own use. The requests that it keeps hold only their bytes. */
function parsedOnce(request: ServerRequest): ServerRequest {
  let body: ServerRequest['body'] | undefined
  return Object.create(request, { body: { get: () => (body ??= request.body) } })
}

/**
 * A model server on 127.0.0.1 that plays the steps in order, and refuses what the real providers
 * refuse. One function instead of a list answers every request. A refusal uses up no step.
 */
export async function scriptedServer(
  script: readonly ServerStep[] | ServerResponder = [],
  options: ServerOptions = {},
): Promise<ScriptedServer> {
  const steps = typeof script === 'function' ? [] : [...script]
  const requests: ServerRequest[] = []
  const lookups: ServerLookup[] = []
  const refusals: Refusal[] = []
  const connections = new WeakMap<Socket, number>()
  const secret = randomUUID()
  let connected = 0

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, url: path = '', headers, socket } = incoming
    const route = `${method} ${path.split('?')[0]}`
    const { provider, protocol = chatProtocol } = endpoints.get(route) ?? {}
    const closed = new Promise<void>(resolve => response.once('close', resolve))
    try {
      const raw = await buffer(incoming)
      if (method === 'GET') {
        lookups.push({ path, headers })
        const body = await options.lookUp?.({ path, headers })
        return sendHttp(response, { status: body === undefined ? 404 : 200, body })
      }
      if (!provider) throw new Refused(`Invalid URL (${route})`, 404)
      let sign: ServerRequest['sign'] | undefined
      const request: ServerRequest = {
        provider,
        path,
        headers,
        raw,
        closed,
        connection: connections.get(socket) ?? 0,
        get body() {
          return JSON.parse(raw.toString())
        },
        sign(thinking) {
          if (provider === 'openai') return sealOf(secret, thinking)
          sign ??= signer(secret, request.body as unknown as Body)
          return sign(thinking)
        },
      }
      requests.push(request)
      const parsed = parsedOnce(request)
      protocol.check(parsed, options, secret)
      demand(parsed.body.stream === true, 'The scripted server only streams. Send stream: true.')
      const objection = options.refuse?.(request)
      if (objection) throw new Refused(objection)

      const step = steps.shift() ?? (typeof script === 'function' ? script : undefined)
      demand(step !== undefined, `The script has no reply for request ${requests.length}.`)
      const answer = typeof step === 'function' ? await step(request) : step
      sendAnswer(response, answer, protocol, parsed)
    } catch (error) {
      // A client that hung up while it was sending has not been refused anything.
      if (!incoming.complete) return
      const { status, message, code } =
        error instanceof Refused ? error : new Refused(messageOf(error))
      refusals.push({ status, message })
      if (response.headersSent) response.destroy()
      else sendHttp(response, { status, body: protocol.errorBody({ status, message, code }) })
    }
  }

  // Idle connections stay open, so that a slow test never races the server for one.
  const server = createServer({ keepAliveTimeout: 0 }, serve)
  server.on('connection', socket => connections.set(socket, ++connected))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  return {
    url,
    baseUrls: { anthropic: url, openai: `${url}/v1`, 'openai-compatible': `${url}/v1` },
    requests,
    lookups,
    refusals,
    add: (...more) => void steps.push(...more),
    close: () =>
      new Promise(resolve => {
        server.close(() => resolve())
        server.closeAllConnections()
      }),
  }
}
