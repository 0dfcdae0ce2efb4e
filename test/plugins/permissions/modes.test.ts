import { textOf } from 'taploop'
import { expect, test } from 'vitest'
import { tapping, tempFolder } from '../../support/fixtures.ts'
import { preset, project } from './gated.ts'

const notes = ({ messages }) => messages.filter(each => each.source === 'permissions').map(textOf)

test.each([
  ['default', 'plan', 'default', 'plan'],
  ['default', 'plan', 'bypass', 'plan'],
  ['plan', undefined, 'default', 'plan'],
  ['default', 'bypass', 'default', 'default'],
  ['bypass', 'default', 'bypass', 'default'],
  ['plan', 'default', 'plan', 'plan'],
  ['plan', 'default', 'default', 'default'],
  ['default', undefined, 'accept-edits', 'accept-edits'],
])('configured as %s, set to %s, and resumed under %s, it is in %s', async (...modes) => {
  const [first, set, second, expected] = modes
  const [home, cwd] = [tempFolder(), project()]
  const open = mode => preset({ home, permissions: { mode } }, { cwd, id: 'one' })
  const { session, engine } = await open(first)
  await session.send('Go.')
  if (set) await session.call('mode.set', { mode: set })
  await engine.close()

  const resumed = await open(second)
  expect(await resumed.session.call('mode.get')).toEqual({ mode: expected })
  expect(resumed.ofType('mode.changed')).toHaveLength(expected === second ? 0 : 1)
})

test('the model is told once when plan mode begins and ends, and again if it forgot', async () => {
  const { session, model } = await preset()
  const goIn = async (...modes) => {
    for (const mode of modes) await session.call('mode.set', { mode })
    await session.send('Go.')
    return notes(model.requests.at(-1))
  }
  const [on, over] = ['Plan mode is on', 'Plan mode is over'].map(text =>
    expect.stringContaining(text),
  )
  expect(await goIn('accept-edits', 'plan', 'default')).toEqual([])
  expect(await goIn('plan')).toEqual([on])
  expect(await goIn()).toEqual([on])
  await session.send('/clear')
  expect(await goIn()).toEqual([on])
  expect(await goIn('default')).toEqual([on, over])
  expect(await goIn('auto')).toEqual([on, over])
})

test('the model is told that plan mode is over, though the note of its start was stored late', async () => {
  let isFull = true
  const disk = tapping('disk', hooks =>
    hooks.record.tap('disk', ({ message }) => {
      if (isFull && message?.source === 'permissions') throw new Error('No space left.')
    }),
  )
  const { session, model } = await preset({}, { plugins: [disk] })
  await session.send('Go.')
  await session.call('mode.set', { mode: 'plan' })
  expect((await session.send('Go.')).status).toBe('failed')
  isFull = false
  await session.call('mode.set', { mode: 'default' })
  await session.send('Go.')
  expect(notes(model.requests.at(-1)).at(-1)).toContain('Plan mode is over')
})

test("the model is told of plan mode after a splice, though a plugin's restore failed", async () => {
  const forgetful = tapping('forgetful', hooks => {
    hooks.restore.tap({ name: 'fails', stage: 'first' }, () => JSON.parse('{'))
    hooks.beforeStep.tap({ name: 'forget', stage: 'first' }, async agent => {
      const splice = { type: 'splice', start: 0, end: agent.messages.length - 1, messages: [] }
      if (splice.end > 0) await agent.append(splice).catch(() => {})
    })
  })
  const { session, model } = await preset(
    { permissions: { mode: 'plan' } },
    { plugins: [forgetful] },
  )
  await session.send('Go.')
  await session.send('Go on.')
  expect(model.requests.map(request => notes(request).length)).toEqual([1, 1])
})
