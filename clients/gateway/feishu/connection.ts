import { EventDispatcher, WSClient } from '@larksuiteoapi/node-sdk'
import type { ChannelHost } from '../types.ts'
import { backOff, pause } from '../waits.ts'
import { type MessageEvent, onMessage, onPress, type PressEvent } from './events.ts'

/** What the SDK's clients are made from. */
export type Credentials = Pick<
  ConstructorParameters<typeof WSClient>[0],
  'appId' | 'appSecret' | 'domain' | 'logger' | 'agent'
>

const checkMs = 250

/**
 * Receives over the long connection until the host's signal is aborted. Rejects if the first try
 * fails. It reconnects by itself, since the SDK would wait minutes between tries, and may give up.
 */
export async function stayConnected(
  app: Credentials,
  host: ChannelHost,
  me: string,
): Promise<void> {
  const { signal, report } = host
  // The SDK acknowledges an event when its handler resolves, and reports a failure if that rejects.
  const eventDispatcher = new EventDispatcher({ logger: app.logger }).register({
    'im.message.receive_v1': event => onMessage(event as MessageEvent, host, me),
    'card.action.trigger': (event: PressEvent & { event_id: string }) =>
      onPress(event.event_id, event, host),
  })
  let client: WSClient | undefined
  const connect = (): Promise<void> =>
    new Promise((onReady, reject) => {
      signal.throwIfAborted()
      client?.close({ force: true })
      client = new WSClient({
        ...app,
        autoReconnect: false,
        handshakeTimeoutMs: 15_000,
        wsConfig: { pingTimeout: 30 },
        onReady,
        onError({ message }) {
          client?.close({ force: true })
          const why = /code=.*/.exec(message)?.[0] ?? 'it cannot be reached'
          reject(new Error(`Feishu's long connection failed: ${why}`))
        },
      })
      client.start({ eventDispatcher }).catch(reject)
    })

  async function watch(): Promise<void> {
    for (let failures = 0; !signal.aborted; await pause(checkMs, signal)) {
      if (client?.getConnectionStatus().state === 'connected') failures = 0
      else {
        await pause(backOff(failures++), signal)
        await connect().then(() => report(undefined), report)
      }
    }
  }

  await connect()
  if (signal.aborted) return client?.close({ force: true })
  signal.addEventListener('abort', () => client?.close({ force: true }))
  void watch()
}
