import assert from 'node:assert/strict'
import { grpc, message, times, webSocket } from '../wire.mjs'

/** With a mask of zeros. */
const frame = (first, text = '') =>
  Buffer.concat([Buffer.from([first, 0x80 + text.length, 0, 0, 0, 0]), Buffer.from(text)])
const repeated = (bytes, count) => Buffer.alloc(bytes.length * count, bytes)

export default {
  about: 'Floods 40 connections with pings, small frames and empty fragments, and gRPC with calls',

  async run(tools) {
    const cancel = '{"id":0,"method":"cancel"}'
    const floods = [
      repeated(frame(0x89), 10_000),
      repeated(frame(0x81, '{"id":0,"method":"ping"}'), 2000),
      repeated(frame(0x81, cancel), 2000),
      Buffer.concat([frame(0x01), repeated(frame(0x00), 16_000), frame(0x80, cancel)]),
    ]
    const connections = await times(40, () => webSocket(tools))
    const flooded = times(40, index => {
      const { raw, ask } = connections[index]
      raw.write(floods[index % floods.length])
      return ask('ping')
    })
    assert.deepEqual(new Set(await flooded), new Set(['ok']))

    const [calls, request] = [await times(4, () => grpc(tools)), message({ 1: 'none' })]
    const outcomes = new Set(await times(2000, n => calls[n % 4]('GetSession', request).outcome))
    // Whether too many are in flight depends on how long each takes.
    outcomes.delete('limit_reached')
    assert.deepEqual(outcomes, new Set(['unknown_session', 'rate_limited']))
  },
}
