import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { defaultPlugins, toolPlugin } from 'taploop/plugins'
import { call, resultsOf, scriptedModel } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { permissionLayer } from '../../../plugins/permissions/index.ts'
import { testSession } from '../../support/fixtures.ts'
import { declaring, gated, project } from './gated.ts'

describe('path rules', () => {
  test.each([
    ['private.txt', ['private.txt', 'src/PRIVATE.txt', '../private.txt'], ['private.txt.md']],
    ['**/private.txt', ['private.txt', 'a/b/private.txt', 'a/../private.txt'], ['README.md']],
    ['./private.txt', ['private.txt'], ['src/private.txt']],
    ['/src/*.ts', ['src/a.ts'], ['lib/src/a.ts', 'src/a.js']],
    ['src/**', ['src', 'src/a/b'], ['lib/src/a', 'srcs']],
    ['src/', ['src', 'lib/src/a'], ['srcs/a']],
    ['*.log', ['a.log', 'a/.b.log'], ['a.logs']],
    ['project', ['a/project/b'], ['README.md']],
    ['~/notes.txt', ['../user/notes.txt'], ['notes.txt']],
    ['../outside.txt', ['../outside.txt', 'outside-link'], ['outside.txt']],
    ['outside-link', ['outside-link', '../outside.txt'], ['README.md']],
    ['/CWD/src/**', ['src/a.ts'], ['README.md']],
    ['caf\u00e9/**', ['cafe\u0301/a'], ['cafe/a']],
  ])('Read(%s) denies reading and editing %j', async (pattern, denied, others) => {
    const cwd = project()
    const deny = [`Read(${pattern.replace('CWD', cwd)})`]
    const { read, write, ofType } = await gated({ cwd, deny, mode: 'bypass' })
    for (const path of denied)
      expect([await read(path), await write(path)], path).toEqual(['deny', 'deny'])
    for (const path of others) expect(await read(path), path).toBe('allow')
    expect(ofType('diagnostic')).toEqual([])
  })

  test('a deny rule follows a link that is made after its first use', async () => {
    const cwd = project({ 'docs/a.md': '' })
    const { read } = await gated({ cwd, deny: ['Read(vault/*.md)'] })
    expect([await read('vault/a.md'), await read('docs/a.md')]).toEqual(['deny', 'allow'])
    symlinkSync(join(cwd, 'docs'), join(cwd, 'vault'))
    expect(await read('docs/a.md')).toBe('deny')
  })

  test('a deny rule follows a link that is made between two calls of a turn', async () => {
    const cwd = project({ 'docs/a.md': 'a' })
    const read = () => call('Read', { file_path: 'docs/a.md' })
    const link = {
      name: 'link',
      description: 'Links.',
      inputSchema: { type: 'object' },
      readOnly: true,
      operations: () => [],
      run: () => symlinkSync(join(cwd, 'docs'), join(cwd, 'vault')),
    }
    const session = await testSession(
      [
        ...defaultPlugins({ permissions: { deny: ['Read(./vault/**)'] } }),
        toolPlugin(link),
        scriptedModel([read(), call('link'), read(), 'Done.']),
      ],
      { cwd },
    )
    await session.send('Go')
    expect(resultsOf(session).map(({ status }) => status)).toEqual(['ok', 'ok', 'denied'])
  })

  test('an allow rule needs the exact case, and both a link and its target', async () => {
    const cwd = project({ 'docs/a.md': '' })
    symlinkSync(join(cwd, 'README.md'), join(cwd, 'docs/out'))
    symlinkSync(join(cwd, 'docs/a.md'), join(cwd, 'in'))
    symlinkSync(join(cwd, '../user'), join(cwd, 'away'))
    const { write, read } = await gated({
      cwd,
      allow: ['Edit(docs/**)', 'Edit(away/**)', 'Read(~/**)'],
    })
    expect([await write('docs/a.md'), await read('../user/notes.txt')]).toEqual(['allow', 'allow'])
    for (const path of ['docs/out', 'in', 'Docs/a.md', 'docs/../a', 'away/a'])
      expect(await write(path), path).toBe('ask')
  })

  test('a bare name does not reach secrets or configuration', async () => {
    const { read, write } = await gated({ allow: ['Read', 'Write'] })
    expect([await read('../outside.txt'), await write('a')]).toEqual(['allow', 'allow'])
    expect([await read('.env'), await write('.git/config')]).toEqual(['ask', 'ask'])
  })
})

test('deny beats ask beats allow, in every mode', async () => {
  const { bash } = await gated({
    mode: 'bypass',
    allow: ['Bash(make a b)', 'Bash(make a)'],
    ask: ['Bash(make a *)', 'Bash(ls *)'],
    deny: ['Bash(make * b)'],
  })
  const verdicts = [
    await bash('make a b'),
    await bash('make a'),
    await bash('ls'),
    await bash('make'),
  ]
  expect(verdicts).toEqual(['deny', 'ask', 'ask', 'allow'])
})

test('a denied name hides its tool, and covers the same operation by any other', async () => {
  const { attempt, bash, model } = await gated({ deny: ['Sea*', 'Edit'], mode: 'bypass' })
  expect((await attempt('Search', { root: '.' })).verdict).toBe('deny')
  expect(await bash('ls > a')).toBe('deny')
  expect(model.requests[0].tools.map(tool => tool.name)).toEqual(['Bash', 'Read', 'Write'])
})

test('rules reach web, skill and MCP operations, agents and parameters', async () => {
  const kinds = ['web', 'skill', 'mcp']
  const { attempt } = await gated({
    layers: kinds.map(kind =>
      permissionLayer({
        name: kind,
        kind,
        judge: ({ allowedBy }) => (allowedBy ? 'allow' : 'ask'),
      }),
    ),
    plugins: [declaring('Do', operation => [operation]), declaring('Agent', () => [])],
    allow: ['WebFetch(domain:*.example.com)', 'Skill(review)', 'mcp__docs'],
    deny: [
      'WebFetch(domain:bad.example.com)',
      'mcp__docs__drop*',
      'Task(risky)',
      'Agent(model:big*)',
    ],
  })
  const expected = [
    ['Do', { kind: 'web', url: 'https://a.example.com/x' }, 'allow'],
    ['Do', { kind: 'web', url: 'https://example.com' }, 'ask'],
    ['Do', { kind: 'web', url: 'https://a.example.com@example.org' }, 'ask'],
    ['Do', { kind: 'web', url: 'https://BAD.example.com.:8443' }, 'deny'],
    ['Do', { kind: 'skill', name: 'review' }, 'allow'],
    ['Do', { kind: 'skill', name: 'reviews' }, 'ask'],
    ['Do', { kind: 'mcp', server: 'docs', tool: 'find' }, 'allow'],
    ['Do', { kind: 'mcp', server: 'docs2', tool: 'find' }, 'ask'],
    ['Do', { kind: 'mcp', server: 'docs', tool: 'drop_all' }, 'deny'],
    ['Agent', { subagent_type: 'safe', model: 'small' }, 'allow'],
    ['Agent', { subagent_type: 'risky' }, 'deny'],
    ['Agent', { model: 'biggest' }, 'deny'],
  ]
  for (const [name, input, verdict] of expected)
    expect((await attempt(name, input)).verdict, JSON.stringify(input)).toBe(verdict)
})

describe('a faulty rule', () => {
  const touch = ['Bash', { command: 'touch a' }]
  const edit = ['Write', { path: 'src/a.ts' }]

  test.each([
    ['Bash(touch *', touch, 'deny'],
    ['Bash touch *', touch, 'deny'],
    ['bash(touch *)', touch, 'deny'],
    ['Bsah(touch:*)', touch, 'deny'],
    ['Shell(touch *)', touch, 'deny'],
    ['Raed(src/**)', ['Read', { path: 'src/a.ts' }], 'deny'],
    ['Bash()', touch, 'ask'],
    ['Write(src/**)', edit, 'deny'],
    ['Edit(CWD/src/**)', edit, 'deny'],
    ['Edit(.*\\.ts$)', edit, 'ask'],
    ['Edit(src/{1..999}.ts)', edit, 'ask'],
    ['Edit(!docs)', ['Write', { path: '!docs' }], 'deny'],
    ['Edit（src/**）', edit, 'deny'],
    ['“Edit(src/**)”', edit, 'deny'],
    ['\u200bEdit(src/**)', edit, 'deny'],
    ['B\u0430sh(touch *)', touch, 'deny'],
    [' touch a ', touch, 'deny'],
    ['WRITE', edit, 'deny'],
    ['README.md', ['Read', { path: 'README.md' }], 'deny'],
    ['Edit(!docs)', edit, 'ask'],
  ])('%s is reported, and still stops what it was meant to', async (text, attempted, verdict) => {
    const cwd = project()
    const rule = text.replace('CWD', cwd)
    const { attempt, ofType } = await gated({ cwd, deny: [rule], mode: 'bypass' })
    expect((await attempt(...attempted)).verdict).toBe(verdict)
    expect(ofType('diagnostic')).toMatchObject([
      { code: 'invalid_rule', message: expect.stringContaining(rule) },
    ])
  })

  test('allows nothing, and leaves the other rules in force', async () => {
    const faulty = ['Bash(touch *', 'Bash()', '*', 'Write(src/**)', 'Bash(touch a && ls)', '']
    const { bash, write, ofType } = await gated({
      allow: [...faulty, 'Bash(make)'],
      deny: ['(((', 'Bash(curl *', 'Bash(rm *)'],
    })
    expect([await bash('touch a && ls'), await write('src/a.ts')]).toEqual(['ask', 'ask'])
    expect([await bash('make'), await bash('rm a')]).toEqual(['allow', 'deny'])
    expect(ofType('diagnostic')).toHaveLength(faulty.length + 2)
  })
})

test("a plugin's rules have their own anchor, and can be taken away", async () => {
  const { service, cwd, read, model } = await gated()
  const remove = service.addRules({ deny: ['Read(/a.ts)', 'Write'], anchor: join(cwd, 'src') })
  const offered = () => model.requests.at(-1).tools.some(tool => tool.name === 'Write')
  expect([await read('src/a.ts'), await read('a.ts'), offered()]).toEqual(['deny', 'allow', false])
  remove()
  expect([await read('src/a.ts'), offered()]).toEqual(['allow', true])
})
