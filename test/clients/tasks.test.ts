import { writeFileSync } from 'node:fs'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { tempFolder } from '../support/fixtures.ts'
import { taploop } from '../support/programs.ts'
import { modelFlags, testServer } from '../support/sample-task.ts'

const run = (server, args, cwd = tempFolder()) =>
  taploop(['run', ...modelFlags(server), '--context-window', '99000', ...args], { cwd })
const background = command => call('Bash', { command, run_in_background: true })

test('--schema gives JSON that fits, after a correction', async () => {
  const cwd = tempFolder({
    'schema.json': '\ufeff{ "type": "array", "items": { "type": "integer" } }',
  })
  const server = await testServer(['Sure: 1 and 2', '[1, 2]'])
  const ran = await run(server, ['--schema', 'schema.json', 'count'], cwd).ended
  expect([ran.code, ran.stdout]).toEqual([0, '[1,2]\n'])
})

test('the answer includes that of the turn which a background task wakes', async () => {
  const build = background('until [ -e go ]; do sleep 0.05; done; echo built')
  const server = await testServer([build, 'Started.', 'It is built.'])
  const cwd = tempFolder()
  const { printed, ended } = run(server, ['--mode', 'bypass', 'build'], cwd)
  await printed('Waiting up to 600 s')
  writeFileSync(`${cwd}/go`, '')
  expect(await ended).toMatchObject({ code: 0, stdout: 'Started.\n\nIt is built.\n' })
})

test('Ctrl-C ends the wait for a task that never ends', async () => {
  const server = await testServer([background('sleep 600'), 'Serving.'])
  const { child, printed, ended } = run(server, ['--mode', 'bypass', 'serve'])
  await printed('Waiting up to')
  child.kill('SIGINT')
  expect((await ended).code).toBe(130)
})

test('in plan mode with nobody to ask, the plan is the answer', async () => {
  const server = await testServer([call('ExitPlanMode', { plan: '1. Add it' })])
  expect((await run(server, ['--mode', 'plan', 'plan']).ended).stdout).toBe('1. Add it\n')
})

test('--schema waits for a task, and answers with what it found', async () => {
  const build = background('until [ -e go ]; do sleep 0.05; done; echo 2 failures')
  const server = await testServer([build, '[0]', 'Two fail.', '[2]'])
  const cwd = tempFolder()
  const args = ['--mode', 'bypass', '--schema', '{ "type": "array" }', 'count']
  const { printed, ended } = run(server, args, cwd)
  await printed('Waiting up to 600 s')
  writeFileSync(`${cwd}/go`, '')
  expect(await ended).toMatchObject({ code: 0, stdout: '[2]\n' })
})

test('--wait 0 says which tasks it stops', async () => {
  const server = await testServer([background('sleep 600'), 'Serving.'])
  const { code, stderr } = await run(server, ['--mode', 'bypass', '--wait', '0', 'serve']).ended
  expect([code, stderr]).toEqual([0, expect.stringContaining('Stopping sleep 600')])
})

test.each([
  ['THE DIFF', 'Reviewed.\n'],
  [undefined, 'Which diff?\n'],
])('a socket that is silent at first, and then gives %s, is not lost', async (late, stdout) => {
  const wait = call('Bash', { command: 'until [ -e go ]; do sleep 0.05; done' })
  const server = await testServer([wait, 'Which diff?', 'Reviewed.'])
  const cwd = tempFolder()
  const args = ['run', ...modelFlags(server), '--mode', 'bypass', 'review']
  const { child, printed, ended } = taploop(args, { cwd, stdio: 'pipe' })
  await printed('• Bash')
  if (late) await new Promise(done => child.stdin.end(late, done))
  writeFileSync(`${cwd}/go`, '')
  expect(await ended).toMatchObject({ code: 0, stdout })
  expect(server.requests.at(-1).raw.includes('THE DIFF')).toBe(Boolean(late))
})
