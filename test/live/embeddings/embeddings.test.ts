import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { tempFolder } from '../../support/fixtures.ts'
import { npm, npmVariables } from '../../support/packed.ts'
import { cleanEnvironment, taploop } from '../../support/programs.ts'
import { modelFlags, testServer } from '../../support/sample-task.ts'

const files = {
  'a.txt': 'The invoice must be paid within thirty days.',
  'b.txt': 'Our database lives on a machine in Frankfurt.',
  'c.txt': 'The dog barks whenever the postman arrives.',
  'd.txt': 'Lunch is served at noon in the canteen.',
}
/** No word of these is in the file that answers it. */
const questions = {
  'billing deadline': 'a.txt',
  'German SQL server location': 'b.txt',
  'noisy pet, mail delivery': 'c.txt',
  'midday meal': 'd.txt',
}

test('once installed, the real model finds what words do not, also in a resumed session', async () => {
  const [cwd, home] = [tempFolder(files), tempFolder()]
  const npm_config_registry = npm('.', 'config', 'get', 'registry').trim()
  const variables = { ...npmVariables(), npm_config_registry, ANTHROPIC_API_KEY: 'dummy-key' }
  const env = cleanEnvironment({ ...variables, TAPLOOP_HOME: home })
  async function command(...args) {
    const { code, stdout, stderr } = await taploop(args, { cwd, env }).ended
    expect(code, stderr).toBe(0)
    return stdout
  }
  async function run(calls) {
    const server = await testServer([...calls, 'Done.'])
    const flags = ['--session', 'one', '--context-window', '200000']
    const printed = await command(
      'run',
      ...modelFlags(server),
      ...flags,
      '--output',
      'stream-json',
      'Go',
    )
    return printed.trimEnd().split('\n').map(JSON.parse)
  }
  async function ask() {
    const searches = Object.keys(questions).map(query => call('Recall', { query }))
    const events = await run(searches)
    const results = events.filter(({ type }) => type === 'tool.ended')
    const best = results.map(({ result }) => /of Read (\S+)\]/.exec(result.content[0].text)?.[1])
    return { best, warnings: events.filter(({ type }) => type === 'diagnostic') }
  }
  const configure = options =>
    writeFileSync(
      join(home, 'settings.json'),
      JSON.stringify({ loader: { options: { 'recall-embeddings': options } } }),
    )

  // What is near would come in one excerpt, in the order that it was read.
  const apart = () => call('Bash', { command: 'seq 1000 1500' })
  await run(Object.keys(files).flatMap(file_path => [call('Read', { file_path }), apart()]))
  const byWords = { best: Array(4).fill(undefined), warnings: [] }
  const byMeaning = { best: Object.values(questions), warnings: [] }
  expect(await ask()).toEqual(byWords)
  await command('install', 'recall-embeddings', '--yes')
  expect(await ask()).toEqual(byMeaning)

  const folder = join(home, 'models/Xenova/all-MiniLM-L6-v2')
  expect(existsSync(folder)).toBe(true)
  configure({ model: folder })
  expect(await ask()).toEqual(byMeaning)
  configure({ model: cwd })
  const warning = { code: 'embeddings_failed', message: expect.stringContaining('tokenizer.json') }
  expect(await ask()).toMatchObject({ ...byWords, warnings: Array(4).fill(warning) })
}, 300_000)
