import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { connect } from 'taploop/client'
import { callTool } from '../calls.mjs'
import { lackOfFuse, mountFuse } from '../fuse.mjs'

/** More than the threads that Node has for file calls. */
const readers = 5
let mount

export default {
  about: 'Has its root on a FUSE mount that hangs',
  lacking: lackOfFuse,
  drains: true,

  async prepare({ root, defer }) {
    writeFileSync(join(root, 'a.txt'), 'alpha\n')
    mount = await mountFuse(root, `${root}-mount`)
    defer(mount.unmount)
    return { root: `${root}-mount` }
  },

  async run({ root, state, env, tenants, client, model, child, url, defer }) {
    const open = () => client.openSession({ history: false })
    const [shell, ...sessions] = await Promise.all(Array.from({ length: readers + 1 }, open))
    const read = (session, before) =>
      callTool(session, model, 'Read', { file_path: 'a.txt' }, before)
    assert.match((await read(shell)).output, /alpha/)

    // The mount stalls when a command is running, and the model has been asked for every read.
    const started = new Promise(resolve =>
      shell.on(({ type }) => type === 'tool.output' && resolve()),
    )
    const command = 'echo started; for i in {1..600}; do cat a.txt >/dev/null; sleep 0.1; done'
    const running = callTool(shell, model, 'Bash', { command })
    await started
    let asked = 0
    let stalled
    const isStalled = new Promise(resolve => {
      stalled = resolve
    })
    const whenAllAsk = () => {
      if (++asked === readers) stalled(mount.stall())
      return isStalled
    }
    const [interrupted, ...reads] = sessions.map(session => read(session, whenAllAsk))
    await isStalled
    await Promise.all([shell.interrupt(), sessions[0].interrupt()])
    for (const turn of [running, interrupted]) assert.equal((await turn).status, 'interrupted')

    // The operator adds a tenant and changes the one that hangs, and the new one works.
    const main = child.spawnargs.find(word => word.endsWith('main.js'))
    const operator = (...words) =>
      promisify(execFile)(process.execPath, [main, ...words, '--state', state], { env })
    const [other, options] = [`${root}-other`, `${root}-options.json`]
    mkdirSync(other)
    writeFileSync(options, JSON.stringify((await tenants.get('noisy')).options))
    await operator('tenant', 'add', 'other', '--root', other, '--options', options)
    await operator('tenant', 'set', 'noisy', '--limit', 'streams=400')
    const [key] = /tlk_\S+/.exec((await operator('key', 'issue', 'other')).stdout)
    const neighbour = await connect({ url, key })
    defer(() => neighbour.close())
    const session = await neighbour.openSession({ history: false })
    await callTool(session, model, 'Write', { file_path: 'b.txt', content: 'beta\n' })
    assert.match((await callTool(session, model, 'Read', { file_path: 'b.txt' })).output, /beta/)
    assert.match((await callTool(session, model, 'Bash', { command: 'rev b.txt' })).output, /ateb/)

    for (const { output } of await Promise.all(reads)) assert.match(output, /has not answered/)
    await assert.rejects(open(), { code: 'storage_stalled' })
  },
}
