import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { tempFolder } from '../support/fixtures.ts'
import { cleanEnvironment, taploop } from '../support/programs.ts'
import { modelFlags, testServer } from '../support/sample-task.ts'

test('sessions are listed, shown, forked and deleted without a model', async () => {
  const options = { env: cleanEnvironment(), cwd: tempFolder({ 'a.txt': 'hello' }) }
  const server = await testServer([call('Read', { file_path: 'a.txt' }), 'It says \x1b[31mhello.'])
  await taploop(['run', ...modelFlags(server), '--session', 'one', 'Read it'], options).ended
  const sessions = (...args) => taploop(['sessions', ...args], options).ended

  expect((await sessions('fork', 'one', 'two')).stdout).toBe('two\n')
  expect((await sessions('delete', 'one')).code).toBe(0)
  expect(JSON.parse((await sessions('--output', 'json')).stdout)).toMatchObject([
    { id: 'two', cwd: options.cwd, title: 'Read it' },
  ])
  expect((await sessions('show', 'two')).stdout).toMatch(
    /> Read it\n\n\(.*context window.*\)\n• Read .*a.txt.*\n {2}ok: 1 hello\nIt says \\u\{1b\}\[31mhello.\n$/,
  )
  expect((await sessions('show', 'one')).stderr).toBe('taploop: There is no session "one".\n')
  expect((await sessions('delete')).stderr).toContain('"sessions delete" needs the argument ID')
})
