import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

const megabytes = 8

export default {
  about: "Fills the state folder's disk for a second, in the middle of a turn",
  single: true,

  prepare({ state, defer }) {
    execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${megabytes}m`, 'tmpfs', state])
    defer(() => execFileSync('umount', ['--lazy', state]))
  },

  // The quiet tenant is not paused: its turns wait, and none may fail.
  async run({ client, model, state, url }) {
    const [filler, text] = [join(state, 'filler'), 'word '.repeat(4000)]
    const readiness = async () => (await fetch(`${url}/readyz`)).status
    const session = await client.openSession({ history: false })
    const ended = new Promise(resolve =>
      session.on(event => event.type === 'turn.ended' && resolve(event)),
    )
    model.add(() => {
      assert.throws(() => writeFileSync(filler, Buffer.alloc(megabytes << 20)), { code: 'ENOSPC' })
      return text
    })
    const sent = session.send('Hello')
    while ((await readiness()) === 200) await sleep(20)
    await sleep(1000)
    assert.equal(await readiness(), 503)
    rmSync(filler)

    assert.deepEqual([(await sent).text, (await ended).status], [text, 'done'])
    while ((await readiness()) === 503) await sleep(20)
    await session.close()
    const { messages } = await client.openSession({ id: session.id })
    assert.equal(messages.at(-1).content[0].text, text)
  },
}
