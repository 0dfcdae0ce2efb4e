import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { callsOf, textOf } from 'taploop'
import { imagesIn } from 'taploop/kit'
import { Tools } from 'taploop/plugins'
import { expect, test } from 'vitest'
import { png } from '../../../support/documents.ts'
import { tapping, tempFolder } from '../../../support/fixtures.ts'
import { fills, lineOf, masked, named } from './setup.ts'

const long = word => Array.from({ length: 200 }, (_, at) => `${word} ${at}`).join('\n')

/** With no cache, a pass comes as soon as there is enough to free. */
const eager = (files, options = {}) =>
  masked({
    full: true,
    cwd: tempFolder(files),
    ...options,
    model: { promptCache: false },
    preset: { masking: { keepSteps: 3 }, ...options.preset },
  })
const pass = (from = 0) => [...fills(from, 1, 5000), ...fills(from + 1, 3, 1)]
const read = (id, file_path, more) => named(id, 'Read', { file_path, ...more })
const write = (id, file_path, content = 'new') => named(id, 'Write', { file_path, content })
const edit = (id, file_path, old_string) =>
  named(id, 'Edit', { file_path, old_string, new_string: 'changed' })

test('what the line names can be recalled: a result, or a long input', async () => {
  const state = await eager({ 'a.txt': long('old') })
  await state.work(read('r', 'a.txt'), write('w', 'b.txt', long('typed')), pass())
  expect(state.sent('r')).toBe(lineOf('r'))
  expect(state.sent('w')).toMatch(
    /^Created .*\n\[Long input left out. To read: Recall { id: "w" }]$/,
  )
  expect(state.requests.at(-1).messages.flatMap(callsOf)[1].input).toEqual({ file_path: 'b.txt' })

  await state.work(named('r2', 'Recall', { id: 'r' }), named('w2', 'Recall', { id: 'w' }))
  expect(state.sent('r2')).toBe(state.stored('r'))
  expect(state.sent('w2')).toContain(long('typed'))
})

test("a skill, the todo list, a refusal and the user's words stay, and nothing is added", async () => {
  const skill = `---\nname: deploy\ndescription: Deploys.\n---\n${long('rule')}`
  const refuse = tapping('refuse', hooks =>
    hooks.guard.tap('refuse', ({ id }) => (id === 'no' ? { deny: long('because') } : undefined)),
  )
  const preset = { permissions: { allow: ['Skill'] } }
  const state = await eager(
    { '.claude/skills/deploy/SKILL.md': skill },
    { preset, plugins: [refuse] },
  )
  const todos = [{ id: '1', content: 'task '.repeat(90), status: 'pending' }]
  await state.send(long('wish'))
  await state.work(
    named('s', 'Skill', { skill: 'deploy' }),
    named('t', 'TodoWrite', { todos }),
    named('no', 'Fill', {}),
    pass(),
  )
  expect(state.maskings()).toMatchObject([{ results: ['c0'], inputs: [] }])
  for (const text of ['rule 199', 'because 199', 'wish 199', todos[0].content])
    expect(state.last().split(text)).toHaveLength(2)
})

test.each([false, true])(
  'only a file whose content has left is unread (resumed: %s)',
  async resume => {
    const names = ['gone', 'edited', 'again', 'part']
    const files = Object.fromEntries(names.map(name => [name, long(name)]))
    const state = await eager({ ...files, small: 'tiny' }, { stored: true })
    await state.work(
      [...names, 'small'].map(name => read(`read-${name}`, name)),
      write('typed', 'typed', long('typed')),
      edit('e0', 'part', 'part 199'),
      fills(0, 1, 5000),
      edit('e1', 'edited', 'edited 199'),
      read('read-again-2', 'again'),
      read('read-part-2', 'part', { limit: 2 }),
    )
    expect(state.maskings()).toHaveLength(1)

    if (resume) await state.open()
    await state.work([...names, 'small', 'typed'].map(name => write(`w-${name}`, name)))
    for (const name of ['gone', 'edited', 'typed'])
      expect(state.stored(`w-${name}`)).toContain('Read it before you replace it')
    expect(state.stored('w-part')).toContain('Read on with offset 3')
    for (const name of ['again', 'small']) expect(state.stored(`w-${name}`)).toContain('Replaced')
    expect(readFileSync(join(state.cwd, 'gone'), 'utf8')).toBe(long('gone'))
  },
)

test('Edit works after a masked Read or Write, and does not clear the way for a Write', async () => {
  const state = await eager({ a: long('old') })
  await state.work(read('r', 'a'), write('w', 'b', long('typed')), pass())
  await state.work(edit('ea', 'a', 'old 199'), edit('eb', 'b', 'typed 199'), write('over', 'a'))
  for (const id of ['ea', 'eb']) expect(state.sent(id)).toMatch(/^Edited .* at line 200.$/)
  expect(state.sent('over')).toContain('Read it before you replace it')
})

const shots = (name, count) => ({
  calls: Array.from({ length: count }, (_, at) => read(`${name}${at}`, 'a.png').calls[0]),
})

test('masked images leave room for new ones, and one that is recalled needs room', async () => {
  const state = await eager({ 'a.png': png() })
  const sentImages = () => imagesIn(state.requests.at(-1).messages).length
  await state.work(shots('old', 100), fills(0, 3, 1))
  expect(sentImages()).toBe(0)
  await state.send([{ type: 'image', mediaType: 'image/png', data: png().toString('base64') }])
  await state.work(named('back', 'Recall', { id: 'old0' }), shots('new', 98))
  expect(sentImages()).toBe(100)
  await state.work(named('more', 'Recall', { id: 'old1' }))
  expect(sentImages()).toBe(100)
  expect(state.sent('more')).toContain('at most 100 images')
})

test('24 MB of masked images leave the history, and no reminder is added', async () => {
  const padded = Buffer.concat([png(), Buffer.alloc(2_000_000)])
  const state = await eager({ 'a.png': padded }, { preset: { masking: { keepSteps: 1 } } })
  const todos = [{ id: '1', content: 'Look at each', status: 'pending' }]
  await state.work(named('t', 'TodoWrite', { todos }), shots('a', 5), fills(0, 9, 1))
  expect(imagesIn(state.session.messages)).toHaveLength(5)
  await state.work(shots('b', 5), fills(9, 3, 1))
  expect(imagesIn(state.session.messages)).toHaveLength(0)
  expect(state.last().split('Look at each')).toHaveLength(2)
})

test('a file that the user has mentioned since it was read stays read', async () => {
  const state = await eager({ 'a.txt': long('old') })
  await state.work(read('r', 'a.txt'))
  await state.send('See @a.txt')
  await state.work(pass(), write('w', 'a.txt'))
  expect(state.sent('r')).toBe(lineOf('r'))
  expect(state.sent('w')).toContain('Replaced')
})

test.each([{ recall: false }, { permissions: { deny: ['Recall'] } }])(
  'with %j, nothing is masked',
  async preset => {
    const state = await eager({}, { preset })
    await state.work(pass())
    expect(state.maskings()).toEqual([])
  },
)

test('an agent that loses Recall gets everything again', async () => {
  let hidden = false
  const hide = {
    name: 'hide',
    needs: [Tools],
    apply: ({ use }) => void use(Tools).hide(name => hidden && name === 'Recall'),
  }
  const state = await eager({}, { plugins: [hide] })
  await state.work(pass())
  expect(state.sent('c0')).toBe(lineOf('c0'))
  hidden = true
  await state.work()
  expect(state.sent('c0')).toBe(state.stored('c0'))
})

test('a sub-agent is masked by itself, and can recall, also when it is resumed', async () => {
  const state = await eager({})
  const agent = named('a', 'Agent', { description: 'Look', prompt: 'Look around.' })
  await state.work(agent, pass(), named('back', 'Recall', { id: 'c0' }), 'Found.')
  expect(state.maskings().map(({ agentId }) => agentId)).toEqual([expect.stringMatching(/^agent-/)])
  const last = state.answered.at(-2).raw.toString()
  expect(last).toContain('Output left out')
  expect(last).toContain('out-0. abc')

  const resume = named('b', 'Agent', { description: 'Look', prompt: 'More.', resume: 'Look' })
  await state.work(resume, named('later', 'Recall', { id: 'c0' }), 'Found.')
  const { messages } = state.requests.at(-2)
  const texts = messages.flatMap(({ results = [] }) => results.map(textOf))
  expect(texts[0]).toBe(lineOf('c0'))
  expect(texts.at(-1)).toContain('out-0. abc')
})
