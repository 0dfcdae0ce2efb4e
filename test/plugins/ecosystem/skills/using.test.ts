import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Models } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { tempFolder } from '../../../support/fixtures.ts'
import { md, project, skill } from '../../../support/markdown.ts'

const load = (name, args) => call('Skill', { skill: name, args })
const write = name => call('Write', { file_path: name, content: 'x' })
const names = calls => calls.map(({ name }) => name)

test('the body comes on demand, with its folder and literal arguments, and not twice', async () => {
  const p = await project(skill('a', '', 'Do $ARGUMENTS now'))
  await p.send('Go', load('a', "$& $$ $'"), load('a', "$& $$ $'"), load('b'))
  expect(p.system()).not.toContain('Do $')
  expect(p.results()).toEqual([
    expect.stringContaining(`${join(p.cwd, '.claude/skills/a')}\n\nDo $& $$ $' now`),
    expect.stringContaining('loaded already'),
    expect.stringContaining('Use one of: a'),
  ])
})

test('a skill survives a resume and a compaction, and not /clear', async () => {
  const log = []
  const first = await project(skill('a'), { log })
  await first.send('Go', load('a'))
  await first.session.close()
  const p = await project({}, { cwd: first.cwd, log })
  const compact = async () => {
    for (const word of ['one ', 'two ']) await p.send(word.repeat(5000))
    p.model.add('The summary.')
    expect(await p.session.send('/compact')).toMatchObject({ status: 'done' })
  }
  await compact()
  await p.send('On')
  expect(p.results()).toEqual([])
  expect(p.history().match(/Body of a/g)).toHaveLength(1)
  await p.session.send('/clear')
  await compact()
  await p.send('Anew')
  expect(p.history()).not.toContain('Body of a')
})

test("a loaded skill's files can be read unasked until /clear, but for its secrets", async () => {
  const home = tempFolder({
    'skills/a/SKILL.md': 'A',
    'skills/a/more.md': 'More',
    'skills/a/.env': 'K=1',
  })
  const read = name => call('Read', { file_path: join(home, 'skills/a', name) })
  const p = await project({}, { options: { home } })
  await p.send('Go', read('more.md'), load('a'), read('more.md'), read('.env'))
  expect(p.statuses()).toEqual(['denied', 'ok', 'ok', 'denied'])
  await p.session.send('/clear')
  await p.send('Go', read('more.md'))
  expect(p.statuses()).toEqual(['denied'])
})

test('a preferred model answers the rest of the turn, if it is configured', async () => {
  const models = { names: ['main', 'quick'], get: () => undefined }
  const plugins = [{ name: 'm', provides: [Models], apply: c => c.provide(Models, models) }]
  const files = { ...skill('a', 'model: haiku'), ...skill('b', 'model: GPT-4.1') }
  const p = await project(files, { plugins, options: { compaction: false, budget: false } })
  await p.send('Go', load('a'))
  await p.send('Go', load('b'))
  expect(p.model.requests.map(({ model }) => model)).toEqual([
    undefined,
    'quick',
    undefined,
    undefined,
  ])
  expect(p.told('model_unavailable')).toHaveLength(1)
})

test('a skill can be kept from the model, or from the person', async () => {
  const p = await project({
    ...skill('mine', 'disable-model-invocation: yes'),
    ...skill('its', 'user-invocable: false'),
  })
  await p.send('/mine', load('mine'), load('its'))
  expect([p.statuses(), p.system().includes('About mine')]).toEqual([['error', 'ok'], false])
  expect(p.history()).toContain('Body of mine')
  expect((await p.session.send('/its')).error.code).toBe('unknown_command')
})

test('allowed-tools is shown with the request to load, and lasts until the next message', async () => {
  const options = { permissions: {} }
  const p = await project(skill('a', 'allowed-tools: Write'), { options, answer: () => 'once' })
  await p.send('Go', load('a'), write('one'))
  expect(p.asked).toMatchObject([{ name: 'Skill', input: { allowWithoutAsking: ['Write'] } }])
  await p.send('More', write('two'))
  expect(names(p.asked)).toEqual(['Skill', 'Write'])
})

test('neither a rule nor typing the command approves a list, and a changed list asks again', async () => {
  const p = await project(skill('a', 'allowed-tools: Write'), { answer: () => 'once' })
  await p.send('/a', write('one'))
  await p.send('Again', load('a'), write('two'))
  expect(p.asked.map(({ input }) => input.allowWithoutAsking)).toEqual([['Write']])
  writeFileSync(join(p.cwd, '.claude/skills/a/SKILL.md'), md('allowed-tools: Write Bash'))
  await p.session.call('skill.reload')
  await p.send('Again', load('a'))
  expect(p.asked[1].input.allowWithoutAsking).toEqual(['Write', 'Bash'])
  expect(names(p.model.requests.at(-1).tools)).not.toContain('ApproveSkillTools')
})

test.each([
  ['is declined', () => 'redirect'],
  ['nobody can see', undefined],
])('a list that %s has no effect, while disallowed-tools holds', async (_, answer) => {
  const files = skill('a', 'allowed-tools: Write\ndisallowed-tools: Glob, Bash(echo *)')
  const p = await project(files, { answer })
  const limited = [call('Glob', { pattern: '*' }), call('Bash', { command: 'echo hi' })]
  await p.send('Go', load('a'), write('one'), ...limited)
  await p.send('Next', ...limited)
  expect(p.statuses()).toEqual(['ok', 'denied', 'denied', 'denied', 'ok', 'ok'])
  expect(p.told('tools_not_approved')).toHaveLength(1)
})

test.each(['skills/a/SKILL.md', 'commands/a.md'])(
  '%s loads if it disallows a tool that may be absent, and its limit holds',
  async path => {
    const front = 'disallowed-tools: Write, EnterPlanMode, exitplanmode'
    const options = { permissions: { mode: 'accept-edits' } }
    const p = await project({ [`.claude/${path}`]: md(front) }, { options })
    await p.send('/a', write('one'), call('ExitPlanMode', { plan: 'Go' }))
    await p.send('Next', write('two'))
    expect(p.statuses()).toEqual(['denied', 'denied', 'ok'])
    expect(p.results()[1]).toContain('a does not allow ExitPlanMode')
  },
)
