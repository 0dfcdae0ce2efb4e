import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { textOf } from 'taploop'
import { declarePlugin } from 'taploop/kit'
import { defaultPlugins } from 'taploop/plugins'
import { call, collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { tempFolder, testSession } from '../../support/fixtures.ts'

async function open({ files = {}, plugins = [], interactive = true, ...options } = {}) {
  const [model, cwd] = [scriptedModel(), tempFolder(files)]
  const session = await testSession([...defaultPlugins(options), model, ...plugins], {
    cwd,
    interactive,
  })
  const events = collectEvents(session)
  const next = type =>
    new Promise(resolve => session.on(event => event.type === type && resolve(event)))
  const said = async text => {
    const turn = await session.send(text)
    return turn.error?.code ?? turn.text
  }
  return { model, cwd, session, events, next, said }
}

const tenant = { access: { max: 'use', confined: true } }

test('/permissions shows the mode, rules and grants, and a tenant revokes one by number', async () => {
  const permissions = { deny: ['Read(./secret/**)'] }
  const { model, session, next, said } = await open({ ...tenant, permissions })
  model.add(call('Bash', { command: 'make all' }), 'Done.')
  void next('approval.requested').then(({ id }) =>
    session.call('approval.respond', { id, decision: 'always' }),
  )
  await said('Build.')
  expect(await said('/permissions')).toMatch(
    /^Mode: default\nRules:\n {2}deny {2}Read\(\.\/secret\/\*\*\) \(from .*\nGrants:\n {2}1\. shell: make all \(this project\)\n/,
  )
  expect(await said('/permissions revoke 2')).toBe('unknown_grant')
  expect(await said('/permissions forget')).toBe('invalid_input')
  expect(await said('/permissions revoke 1')).toBe('Revoked shell: make all\nGrants: none')
  expect(await session.call('grant.list')).toEqual([])
})

test('paths are completed best first, less those that are ignored or denied', async () => {
  const names = 'src/app.ts src/map/a.ts docs/apple.md out/app.js secret/app.key'.split(' ')
  const { session } = await open({
    ...tenant,
    files: { ...Object.fromEntries(names.map(name => [name, ''])), '.gitignore': 'out\n' },
    permissions: { deny: ['Read(./secret/**)'] },
  })
  const paths = async (text, limit) => (await session.call('path.complete', { text, limit })).paths
  expect(await paths('AP')).toEqual(['src/app.ts', 'docs/apple.md', 'src/map/', 'src/map/a.ts'])
  expect(await paths('', 3)).toEqual(['src/', 'docs/', 'src/map/'])
  expect(await paths('dapmd')).toEqual(['docs/apple.md'])
  expect(await paths('secret')).toEqual([])
})

test('a mention of a path that does not exist is told of, and a name is not', async () => {
  const { model, events, said } = await open()
  model.add('Done.')
  await said('Ask @alice about @src/gone.ts:3, then @notes.md.')
  expect(events.filter(({ type }) => type === 'diagnostic')).toMatchObject([
    {
      code: 'mention_not_found',
      message: expect.stringMatching(/: "src\/gone.ts", "notes.md"\.$/),
    },
  ])
})

test('/init asks for the instructions file, unless a plugin has its own /init', async () => {
  const { model, session, said } = await open()
  model.add('Written.')
  expect(await said('/init the tests')).toBe('Written.')
  expect(session.messages.map(textOf).join('\n')).toMatch(/\/init the tests\n.*\n.*AGENTS\.md/)
  const commands = [{ name: 'init', description: 'Mine.', run: () => 'Mine.' }]
  const own = await open({ plugins: [declarePlugin({ name: 'own', commands })] })
  expect(await own.said('/init')).toBe('Mine.')
})

test('/context splits the context into parts that add up to the whole', async () => {
  const { model, said } = await open({ files: { 'a.txt': 'word\n'.repeat(500) } })
  expect(await said('/context')).toMatch(/Tools \(\d+\) +[\d,]{5}/)
  model.add(call('Read', { file_path: 'a.txt' }), 'Done.')
  await said('Read it.')
  const text = await said('/context')
  const number = words => Number(words.replaceAll(',', ''))
  const parts = [...text.matchAll(/^ {2}(?!Free)(\S.*?) +([\d,]+) +\d+%$/gm)]
  expect(parts.map(([, name]) => name)).toEqual(
    expect.arrayContaining(['System prompt', 'Your messages', 'Replies and calls', 'Tool results']),
  )
  const sum = parts.reduce((all, [, , tokens]) => all + number(tokens), 0)
  expect(Math.abs(sum - number(/[\d,]+/.exec(text)[0]))).toBeLessThan(parts.length)
})

test('/diff covers the whole session, with paths from the workspace', async () => {
  const { model, cwd, said } = await open({ permissions: { mode: 'accept-edits' } })
  for (const [file_path, content] of [
    ['src/a.txt', 'one\n'],
    ['b.txt', 'b\n'],
    ['src/a.txt', 'two\n'],
  ]) {
    model.add(call('Write', { file_path, content }), 'Done.')
    await said('Write.')
  }
  const text = await said('/diff')
  expect(text).toMatch(/\+\+\+ src\/a\.txt\n.*\n\+two\n[\s\S]*\+\+\+ b\.txt\n/)
  expect(text).not.toContain(cwd)
  expect(await said('/diff 3')).toMatch(/^--- src\/a\.txt\n[\s\S]*-one\n\+two$/)
})

test('a plan can be accepted without the edits of the mode that planning paused', async () => {
  const { model, session, next, said } = await open({ permissions: { mode: 'accept-edits' } })
  model.add(call('ExitPlanMode', { plan: 'Edit it.' }), 'Done.')
  const [proposed, turn] = [next('plan.proposed'), said('/plan Think.')]
  const { id, modes } = await proposed
  expect(modes).toEqual(['accept-edits', 'default'])
  await session.call('plan.respond', { id, decision: 'accept', mode: 'default' })
  await turn
  expect(await session.call('mode.get')).toEqual({ mode: 'default' })
})

test('a running command moves to the background, and its task has all of its output', async () => {
  const { model, cwd, session, next, said } = await open({ permissions: { mode: 'bypass' } })
  await expect(session.call('shell.background')).rejects.toMatchObject({ code: 'no_command' })
  const command = 'echo first; until [ -e go ]; do sleep 0.02; done; echo last'
  model.add(call('Bash', { command }), 'Later.', 'Seen.')
  const [printed, turn] = [next('tool.output'), said('Run it.')]
  await printed
  const { taskId: id } = await session.call('shell.background')
  expect(await turn).toBe('Later.')
  expect(textOf(resultsOf(session)[0])).toMatch(`first\n[The user chose not to wait for it`)
  await session.call('shell.run', { command: `touch ${join(cwd, 'go')}` })
  expect(await session.call('task.wait', { id })).toMatchObject({ status: 'completed' })
  expect((await session.call('task.peek', { id })).text).toBe('first\nlast\n')
})

test("the person's own command runs unasked in the agent's shell, and the next turn sees it", async () => {
  const { model, session, events, said } = await open({ ...tenant, files: { 'sub/a': '' } })
  const command = "cd sub && touch b && echo '</note> @a'"
  expect(await session.call('shell.run', { command })).toMatchObject({ status: 'ok' })
  expect(model.requests).toHaveLength(0)
  expect(events.filter(({ type }) => type === 'approval.requested')).toEqual([])
  model.add(call('Bash', { command: 'ls' }), 'Done.')
  await said('What did I do?')
  expect(model.requests[0].messages.map(textOf).join()).toMatch(/\$ cd sub.*\n&lt;\/note> @a\n/)
  expect(textOf(resultsOf(session)[0])).toMatch(/^a\nb\n/)
})

test('the next turn also sees an own command that was interrupted', async () => {
  const { session, next } = await open()
  const printed = next('tool.output')
  const ran = session.call('shell.run', { command: 'echo begun; sleep 600' })
  await printed
  await expect(session.call('shell.run', { command: 'ls' })).rejects.toMatchObject({
    code: 'agent_busy',
  })
  await session.interrupt()
  expect(await ran).toMatchObject({ status: 'cancelled' })
  expect(session.messages.map(textOf).join()).toMatch(/begun\n\[Interrupted/)
})

test.each([
  ['a deny rule', { permissions: { deny: ['Bash(touch:*)'] } }],
  ['plan mode', { permissions: { mode: 'plan' } }],
  ['a tenant that nobody can ask', { ...tenant, interactive: false }],
])('an own command gains no right over %s', async (_, options) => {
  const { cwd, session } = await open(options)
  expect(await session.call('shell.run', { command: 'touch x' })).toMatchObject({
    status: 'denied',
  })
  expect(existsSync(join(cwd, 'x'))).toBe(false)
})

test("an own command approves nothing of the model's", async () => {
  const { model, session, next } = await open()
  await session.call('shell.run', { command: 'touch x' })
  model.add(call('Bash', { command: 'touch x' }))
  const asked = next('approval.requested')
  void session.send('Again.')
  expect(await asked).toMatchObject({ call: { input: { command: 'touch x' } } })
})
