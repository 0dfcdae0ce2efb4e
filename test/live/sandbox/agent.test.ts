import { join } from 'node:path'
import { textOf } from 'taploop'
import { defaultPlugins } from 'taploop/plugins'
import { batch, call, resultsOf, scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { fixMedian } from '../../../templates/sample/script.mjs'
import { tempFolder, testSession } from '../../support/fixtures.ts'
import { commitAll, git, sampleRepository } from '../../support/programs.ts'

test('the sample project is fixed inside, behind the real gate', async () => {
  const cwd = sampleRepository()
  const home = tempFolder({ 'AGENTS.md': 'Words of the user.' })
  const model = scriptedModel([...fixMedian, call('Bash', { command: 'git diff' }), 'Fixed.'])
  const permissions = { mode: 'accept-edits', allow: ['Bash(node --test)'] }
  const plugins = [...defaultPlugins({ home, sandbox: {}, permissions }), model]
  const session = await testSession(plugins, { cwd })

  expect(await session.send('Fix the failing test')).toMatchObject({ text: 'Fixed.' })
  const results = resultsOf(session)
  expect(results.map(({ status }) => status)).toEqual(['error', ...Array(6).fill('ok')])
  expect(textOf(results.at(-1))).toContain('a - b')
  expect(git(cwd, 'diff', '--numstat')).toBe('1\t1\tsrc/stats.js\n')
  expect(JSON.stringify(model.requests[0])).toMatch(/Words of the user.*Add no dependencies/s)
})

test('the middle of long output is read unasked inside', async () => {
  const model = scriptedModel()
  const permissions = { allow: ['Bash(seq *)'] }
  const plugins = [...defaultPlugins({ sandbox: {}, permissions }), model]
  const session = await testSession(plugins, { cwd: tempFolder() })
  const path = () => /are in (\S+),/.exec(textOf(resultsOf(session)[0]))[1]
  model.add(
    call('Bash', { command: 'seq 20000' }),
    () =>
      batch(
        call('Read', { file_path: path(), offset: 10_000, limit: 1 }),
        call('Grep', { path: path(), pattern: '^10000$', output_mode: 'content' }),
        call('Bash', { command: `grep -x 10000 ${path()}` }),
      ),
    'Done.',
  )
  await session.send('Go.')
  const found = resultsOf(session).map(result => [result.status, /\b10000\b/.test(textOf(result))])
  expect(found).toEqual([['ok', false], ...Array(3).fill(['ok', true])])
})

test('a readable repository gives its rules and instructions to a session in a subfolder', async () => {
  const top = commitAll(
    tempFolder({
      'AGENTS.md': 'Words at the top.',
      '.taploop/settings.json': '{ "permissions": { "deny": ["Read(*.txt)"] } }',
      'sub/a.txt': '',
    }),
  )
  const calls = [call('Read', { file_path: 'a.txt' }), call('Bash', { command: 'echo >/dev/null' })]
  const model = scriptedModel([batch(...calls), 'Done.'])
  const plugins = [...defaultPlugins({ sandbox: { readable: [top] } }), model]
  const session = await testSession(plugins, { cwd: join(top, 'sub') })
  await session.send('Go.')
  expect(resultsOf(session).map(({ status }) => status)).toEqual(['denied', 'ok'])
  expect(JSON.stringify(model.requests[0])).toContain('Words at the top.')
})

test.each([
  ['a workspace that is a sandbox', { sandbox: {}, permissions: { mode: 'bypass' } }],
  [
    'the mode sandboxed',
    { permissions: { mode: 'sandboxed', deny: ['Read(./AGENTS.md)', 'Edit(./test/**)'] } },
  ],
])('an isolated sub-agent works in its own tree, in %s', async (_, options) => {
  const cwd = sampleRepository()
  // The gate sees only a name, so the sandbox alone refuses.
  const hidden = text =>
    call('Bash', { command: `bash <(base64 -d <<<${Buffer.from(text).toString('base64')})` })
  const probe = `head -c 40 AGENTS.md; touch test/made ${cwd}/made 2>/dev/null; git status --short`
  const job = [...fixMedian, ...(options.sandbox ? [] : [hidden(probe)])]
  const main = [
    call('Bash', { command: 'git status --short' }),
    call('Agent', { description: 'Fix', prompt: 'Fix it', isolation: 'worktree' }),
    () => call('Merge', { worktree: resultsOf(session)[1].details.worktree.name }),
    call('Bash', { command: 'node --test test/*' }),
  ]
  const model = scriptedModel((_request, { id }) => {
    const step = (id === 'main' ? main : job).shift() ?? 'Done.'
    return typeof step === 'function' ? step() : step
  })
  const session = await testSession(
    [...defaultPlugins({ home: tempFolder(), ...options }), model],
    { cwd },
  )
  const ended = []
  session.on(
    ({ type, agentId, result }) =>
      type === 'tool.ended' && agentId !== 'main' && ended.push(textOf(result)),
  )
  await session.send('Go.')
  expect(resultsOf(session).map(({ status }) => status)).toEqual(Array(4).fill('ok'))
  expect(ended.at(-1)).toMatch(
    options.sandbox ? /fail 0/ : /^# Hidden by the sandbox.*M src\/stats.js/s,
  )
  await session.close()
  expect(git(cwd, 'status', '--short')).toBe(' M src/stats.js\n')
  expect(git(cwd, 'worktree', 'list').trim().split('\n')).toHaveLength(1)
})
