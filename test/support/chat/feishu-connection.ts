import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire'
import { onTestFinished } from 'vitest'
import { WebSocketServer } from 'ws'

// Feishu publishes no description of its long connection. This is the other end of the SDK's
// `WSClient`, as read from version 1.74: protobuf frames, in which method 0 is control and 1 is data.

function encode(method, headers, payload) {
  const writer = new BinaryWriter()
  for (const [index, value] of [0, 0, 1, method].entries())
    writer.tag(index + 1, WireType.Varint).int32(value)
  for (const pair of Object.entries(headers)) {
    writer.tag(5, WireType.LengthDelimited).fork()
    for (const [index, text] of pair.entries())
      writer.tag(index + 1, WireType.LengthDelimited).string(String(text))
    writer.join()
  }
  return writer.tag(8, WireType.LengthDelimited).bytes(payload).finish()
}

function* fieldsOf(bytes) {
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len; ) {
    const [number, type] = reader.tag()
    yield [number, type === WireType.Varint ? reader.uint64() : Buffer.from(reader.bytes())]
  }
}

function decode(bytes) {
  const fields = [...fieldsOf(bytes)]
  const pairs = fields
    .filter(([number]) => number === 5)
    .map(([, header]) => [...fieldsOf(header)].map(([, text]) => String(text)))
  return { ...Object.fromEntries(pairs), payload: new Map(fields).get(8) }
}

/** The long connection of a platform. */
export function longConnection(it) {
  const ClientConfig = {
    PingInterval: 120,
    ReconnectCount: -1,
    ReconnectInterval: 120,
    ReconnectNonce: 30,
  }
  const sockets = new WebSocketServer({ server: it.server, path: '/ws' })
  const answers = new Map()
  // The SDK misses a frame that comes with the handshake, which Feishu would send again later.
  let listening
  sockets.on('connection', socket => {
    socket.on('error', () => {}).on('close', it.changed)
    socket.on('message', bytes => {
      const { type, message_id, payload } = decode(bytes)
      if (type === 'ping') {
        socket.send(encode(0, { type: 'pong' }, Buffer.from(JSON.stringify(ClientConfig))))
        listening = socket
      } else answers.set(message_id, JSON.parse(payload))
      it.changed()
    })
  })
  function drop() {
    for (const socket of sockets.clients) socket.terminate()
  }
  onTestFinished(drop)

  return {
    drop,
    count: () => sockets.clients.size,
    endpoint: { URL: `${it.url.replace('http', 'ws')}/ws?device_id=1&service_id=1`, ClientConfig },
    /** Sends an event in two fragments, again and again until the bot has acknowledged it. */
    async push(event) {
      const bytes = Buffer.from(JSON.stringify(event))
      for (;;) {
        const socket = await it.until(() => sockets.clients.has(listening) && listening)
        const headers = { type: 'event', message_id: randomUUID(), sum: 2 }
        for (const [seq, part] of [bytes.subarray(0, 99), bytes.subarray(99)].entries())
          socket.send(encode(1, { ...headers, seq }, part))
        await it.until(() => answers.has(headers.message_id) || !sockets.clients.has(socket))
        const { code, data } = answers.get(headers.message_id) ?? {}
        if (code === 200) return data ? JSON.parse(Buffer.from(data, 'base64')) : {}
        await sleep(100, undefined, { signal: it.signal })
      }
    },
  }
}
