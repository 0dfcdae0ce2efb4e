import { join } from 'node:path'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { writeFolder } from '../marketplace/support.ts'
import { tempFolder } from '../support/fixtures.ts'
import { cleanEnvironment, taploop } from '../support/programs.ts'
import { ownStore, ownWorkspace } from '../support/replacements.ts'
import { modelFlags, testServer } from '../support/sample-task.ts'

function user() {
  const env = cleanEnvironment()
  const cwd = tempFolder({ 'a.txt': 'hello' })
  const command = (args, more) => taploop(args, { env, cwd, ...more }).ended
  return { home: join(env.HOME, '.taploop'), cwd, command }
}
const readA = call('Read', { file_path: 'a.txt' })

test('replacements for services that others hold install, and a run uses them', async () => {
  const { command } = user()
  const folders = [ownStore, ownWorkspace].map(files => writeFolder(files))
  expect(await command(['install', '--yes', ...folders])).toMatchObject({ code: 0 })
  const server = await testServer([readA, 'Done'])
  expect(await command(['run', ...modelFlags(server), 'Read it'])).toMatchObject({ code: 0 })
  expect(JSON.stringify(server.requests.at(-1))).toContain('hello as replaced')
})
