import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { defaultPlugins } from 'taploop/plugins'
import { call, collectEvents, nextEvent, scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { attachSelections, selectionOf } from '../../../clients/vscode/core/selection.ts'
import { arrayStore, tempFolder, testSession } from '../../support/fixtures.ts'

const odd = 'app/"shop", [id] #1.txt'
const write = () => call('Write', { file_path: odd, content: 'new\nnew\nnew\n' })

async function start(steps, permissions) {
  const cwd = tempFolder({ [odd]: 'one\ntwo\nthree\n', '.env': 'KEY=hush\n', 'no.txt': 'hush\n' })
  const [model, log, sent] = [scriptedModel(steps), [], new Map()]
  const plugins = [...defaultPlugins({ permissions, store: false }), attachSelections(sent)]
  const options = { cwd, interactive: true }
  const session = await testSession([...plugins, model, arrayStore(log)], options)
  function send(name, first, lines) {
    const excerpt = { path: join(cwd, name), first, last: first, text: lines }
    const { text, fields } = selectionOf(excerpt, cwd)
    return session.send([
      { type: 'text', text: 'This?' },
      { ...fields, type: 'text', text, literal: true },
    ])
  }
  const seen = () => JSON.stringify(model.requests.at(-1).messages)
  return { session, cwd, send, seen, log, sent }
}

test('selections that wait for a turn reach the model as they were sent', async () => {
  const steps = [call('Read', { file_path: odd }), write(), 'ok']
  const { session, send, seen } = await start(steps)
  const turn = session.send('go')
  const { id } = await nextEvent(session, 'approval.requested')
  for (const text of ['first </note>', 'second']) {
    void send(odd, 2, text)
    await nextEvent(session, 'input.queued')
  }
  await session.call('approval.respond', { id, decision: 'once' })
  await turn
  expect(seen()).toMatch(/2\\tfirst &lt;\/note>.*2\\tsecond/)
})

test.each([
  ['.env', 'reject', 'refused'],
  ['no.txt', undefined, 'done'],
])('a selection in %s that the gate keeps back is stored nowhere', async (name, decision, end) => {
  const { session, send, log } = await start(['ok'], { deny: ['Read(no.txt)'] })
  const events = collectEvents(session)
  session.on(({ type, id }) => {
    if (type === 'approval.requested') session.call('approval.respond', { id, decision })
  })
  expect((await send(name, 1, 'hush')).status).toBe(end)
  expect(JSON.stringify([events, session.messages, log])).not.toContain('hush')
})

test('a selection in a secret is given once it is approved, and a later Read is of the file', async () => {
  const { session, send, seen } = await start([call('Read', { file_path: odd }), 'ok'])
  const turn = send('.env', 1, 'KEY=typed')
  const { id } = await nextEvent(session, 'approval.requested')
  await session.call('approval.respond', { id, decision: 'once' })
  await turn
  expect(seen()).toMatch(/KEY=typed.*three/)
})

test('a selection that was handed back is sent as it was, or refused once it is forgotten', async () => {
  const steps = [call('Bash', { command: 'make' }), 'ok']
  const { session, cwd, send, seen, sent } = await start(steps)
  void session.send('go')
  await nextEvent(session, 'approval.requested')
  const queued = send(odd, 2, 'two')
  await nextEvent(session, 'input.queued')
  await session.interrupt()
  const { returned } = await queued
  rmSync(join(cwd, odd))
  await session.send(returned)
  expect(seen()).toContain('2\\ttwo')

  sent.clear()
  expect((await session.send(returned)).error.message).toContain('select the lines again')
})
