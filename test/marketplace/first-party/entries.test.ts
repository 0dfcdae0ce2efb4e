import { execFileSync } from 'node:child_process'
import { mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { defaultPlugins } from 'taploop/plugins'
import { call, collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { inspect } from '../../../marketplace/inspect.ts'
import { trialLoad } from '../../../marketplace/trial.ts'
import { tempFolder, testSession } from '../../support/fixtures.ts'
import { tempPrefix } from '../../support/temp-prefix.ts'
import { collector } from './collector.ts'

const kinds = {
  'audit-log': 'plugin',
  'code-review': 'skill',
  documentation: 'skill',
  opentelemetry: 'plugin',
  'recall-embeddings': 'plugin',
  'redact-secrets': 'plugin',
  review: 'bundle',
  'security-review': 'skill',
  'ssh-workspace': 'plugin',
  teams: 'plugin',
  'test-writing': 'skill',
}
const built = realpathSync(mkdtempSync(tempPrefix()))
const folderOf = name => join(built, name)
beforeAll(() => void execFileSync(process.execPath, ['scripts/catalogue.mjs', built]))
afterAll(() => rmSync(built, { recursive: true }))

async function installed(names, steps, { files, options, ...settings } = {}) {
  const [cwd, home] = [tempFolder(files), tempFolder()]
  const model = scriptedModel(steps)
  const loader = { plugins: names.map(name => (kinds[name] ? folderOf(name) : name)), options }
  const session = await testSession([...defaultPlugins({ home, loader, ...settings }), model], {
    cwd,
  })
  const sent = () => JSON.stringify(model.requests.map(({ messages }) => messages))
  return { session, cwd, home, model, sent, events: collectEvents(session) }
}

test('each entry is a whole package, only one has dependencies, and bundled code has its notices', async () => {
  expect(readdirSync(built).sort()).toEqual(Object.keys(kinds))
  for (const [name, kind] of Object.entries(kinds)) {
    const contents = await inspect(folderOf(name))
    expect(contents).toMatchObject({ name, kind, problems: [], unused: [] })
    expect(contents.version).toMatch(/^1\.\d+\.\d+$/)
    if (name !== 'recall-embeddings') expect(contents.dependencies).toEqual({})
    expect(contents.description).not.toBe('')
    expect(contents.keywords).not.toEqual([])
  }
  const notices = name => readFileSync(join(built, name, 'THIRD-PARTY-NOTICES.txt'), 'utf8')
  expect(notices('opentelemetry')).toMatch(/@opentelemetry\/api .*Apache License/s)
  expect(notices('redact-secrets')).toMatch(/@secretlint.*Permission is hereby granted/s)
})

test.each([
  ['opentelemetry', '@opentelemetry/core'],
  ['redact-secrets', '@secretlint/secretlint-rule-preset-recommend'],
])('%s names the exact version of what it bundles, such as %s', (name, library) => {
  const manifestIn = (...path) => JSON.parse(readFileSync(join(...path, 'package.json'), 'utf8'))
  const { version } = manifestIn('node_modules', library)
  expect(manifestIn(built, name).devDependencies).toMatchObject({ [library]: version })
})

test('each entry passes the trial of an install with no options', async () => {
  for (const name of Object.keys(kinds))
    expect(await trialLoad([folderOf(name)], {}, tempFolder())).toEqual(new Map())
})

test('the built plugins work together, and neither log nor trace gets a secret', async () => {
  const { endpoint, requests } = await collector()
  const token = `ghp_${'a1B2'.repeat(9)}`
  const { session, home, sent, events } = await installed(
    ['opentelemetry', 'audit-log', 'redact-secrets'],
    [call('Bash', { command: 'cat notes.txt' }), 'Done.'],
    {
      files: { 'notes.txt': `Use ${token}\n`, 'AGENTS.md': `Push with ${token}` },
      options: { opentelemetry: { endpoint, captureContent: true } },
    },
  )
  await session.send('Go')
  await session.close()
  const [file] = readdirSync(join(home, 'audit'))
  const audit = readFileSync(join(home, 'audit', file), 'utf8')
  const traces = requests.find(({ url }) => url === '/v1/traces')
  expect(traces.headers['content-type']).toBe('application/x-protobuf')
  expect(traces.body).toContain('Use [REDACTED-SECRET:github]')
  expect(audit).toContain('cat notes.txt')
  expect(events.find(({ type }) => type === 'tool.output').text).toContain('REDACTED')
  expect([audit, traces.body, sent(), JSON.stringify(events)].join()).not.toContain(token)
})

test('/review shows the working tree, keeps its argument out of the shell, and changes nothing', async () => {
  const steps = [call('Write', { file_path: 'b.txt', content: '' }), 'Fine.']
  const { session, cwd, sent, events } = await installed(['review'], steps, {
    files: { 'a.txt': 'a' },
    permissions: { mode: 'accept-edits' },
  })
  execFileSync('git', ['init', '-q'], { cwd })
  const target = "it's $(touch made) !`touch made`"
  expect(await session.send(`/review ${target}`)).toMatchObject({ status: 'done', text: 'Fine.' })
  expect(sent()).toContain('?? a.txt')
  expect(sent()).toContain(`<target>${target}</target>`)
  const started = events.filter(({ type }) => type === 'tool.started')
  expect(started.map(({ call }) => call.input.command)).toEqual(['git status --short --branch'])
  expect(resultsOf(session)[0].status).toBe('denied')
  expect(events.filter(({ type }) => type === 'diagnostic')).toEqual([])
})

test("a short name loads a skill, and meets the rules for the skill's full name", async () => {
  const steps = ['code-review', 'documentation'].map(skill => call('Skill', { skill }))
  const { session } = await installed(['code-review', 'documentation'], [...steps, 'Done.'], {
    permissions: { allow: ['Skill'], deny: ['Skill(documentation:documentation)'] },
  })
  await session.send('Go')
  expect(resultsOf(session).map(({ status }) => status)).toEqual(['ok', 'denied'])
  expect(resultsOf(session)[0].content[0].text).toContain('The skill code-review:code-review.')
})

test("a short name never takes the place of a built-in command or of a person's own", async () => {
  const bundle = tempFolder({
    '.claude-plugin/plugin.json': '{ "name": "other" }',
    'commands/help.md': 'Not the real help.',
  })
  const steps = [call('Skill', { skill: 'code-review' }), 'Done.']
  const { session, sent } = await installed(['review', 'code-review', bundle], steps, {
    files: {
      '.taploop/commands/review.md': 'My own review.',
      '.taploop/skills/code-review/SKILL.md': '---\ndisable-model-invocation: true\n---\nMine.',
    },
    permissions: { allow: ['Skill'] },
  })
  expect((await session.send('/help')).text).toContain('/other:help')
  await session.send('/review')
  expect(sent()).toContain('My own review.')
  expect(resultsOf(session)[0].content[0].text).toContain('no skill named "code-review"')
})

test('a short name that two bundles have runs neither', async () => {
  const bundle = tempFolder({
    '.claude-plugin/plugin.json': '{ "name": "other" }',
    'commands/review.md': 'Another review.',
  })
  const { session, model } = await installed(['review', bundle], [])
  expect((await session.send('/review main')).error).toMatchObject({
    code: 'ambiguous_command',
    message: expect.stringContaining('/other:review or /review:review'),
  })
  expect(model.requests).toEqual([])
})

test("a rule with a skill's short name can refuse it, and cannot allow it", async () => {
  const names = ['code-review', 'documentation', 'test-writing']
  const steps = names.map(skill => call('Skill', { skill }))
  const { session } = await installed(names, [...steps, 'Done.'], {
    permissions: {
      allow: ['Skill(code-review)', 'Skill(documentation:*)', 'Skill(test-writing:test-writing)'],
      deny: ['Skill(documentation)'],
    },
  })
  await session.send('Go')
  expect(resultsOf(session).map(({ status }) => status)).toEqual(['denied', 'denied', 'ok'])
})
