import { once } from 'node:events'
import { createServer } from 'node:http'
import { expect, onTestFinished, test } from 'vitest'
import { tapping } from '../../support/fixtures.ts'
import { badNetwork } from '../../support/proxy.ts'
import { startServer } from '../../support/server.ts'
import { reaching, testClient } from './support.ts'

const mebibyte = 1024 * 1024
/** More than the system's own socket buffers take. */
const rounds = 40
const text = 'x'.repeat(mebibyte / 32)

/** Its action emits half a mebibyte. */
const noisy = tapping('noisy', (hooks, { agent }) =>
  hooks.action.tap('noisy', name => {
    if (name !== 'noise') return undefined
    for (let count = 0; count < 16; count++) agent.emit({ type: 'noise', text })
    return {}
  }),
)

/** One reader stops while the other takes all the noise. Gives what the first then catches up on. */
async function fallBehind(journalBytes) {
  const tenant = { limits: { journalBytes }, allow: { admin: true } }
  const { server, url, alice } = await startServer({ tenant, plugins: () => [noisy] })
  // The slow reader has a door of its own, so that the server's end of its socket can be seen.
  const sockets = []
  const door = createServer().on('upgrade', (request, socket, head) => {
    sockets.push(socket)
    server.handleUpgrade(request, socket, head)
  })
  await once(door.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => door.close())
  const network = await badNetwork(door.address().port)
  const fast = await (await testClient({ url, key: alice.key })).openSession()
  const { id, token } = fast
  const slow = await (await testClient({ url: network.url, token })).openSession({ id })
  const [heard, start] = [{ fast: [], slow: [] }, fast.lastEvent]
  fast.on(({ seq, type }) => type === 'noise' && heard.fast.push(seq))
  slow.on(({ seq, type }) => /noise|stream\.reset/.test(type) && heard.slow.push(seq))

  const release = network.hold('down')
  for (let round = 1; round <= rounds; round++) {
    await fast.call('noise')
    await reaching(fast, start + 16 * round)
    expect(sockets[0].writableLength).toBeLessThan(mebibyte)
  }
  expect([heard.fast.length, heard.slow.length]).toEqual([16 * rounds, 0])
  expect(sockets[0].writableLength).toBeGreaterThan(0)

  release()
  await reaching(slow, fast.lastEvent)
  expect(sockets).toHaveLength(1)
  return heard
}

test('a reader that stops fills no buffer and holds up nobody, and catches up later', async () => {
  const { fast, slow } = await fallBehind(32 * mebibyte)
  expect(slow).toEqual(fast)
})

test('nothing is kept for a reader that stops, beyond the journal', async () => {
  const { fast, slow } = await fallBehind(mebibyte)
  const reset = slow.indexOf(0)
  expect(slow).toEqual([...fast.slice(0, reset), 0, ...fast.slice(reset + 1 - slow.length)])
  expect(slow.length).toBeLessThan(fast.length)
})
