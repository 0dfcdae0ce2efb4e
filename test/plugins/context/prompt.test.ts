import { symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { textOf } from 'taploop'
import { defaultPlugins, toolPlugin } from 'taploop/plugins'
import { call, collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { tapping, tempFolder, testSession } from '../../support/fixtures.ts'

async function firstRequest(cwd, options = {}, script = ['ok']) {
  const model = scriptedModel(script)
  const session = await testSession([...defaultPlugins(options), model], { cwd })
  const events = collectEvents(session)
  expect((await session.send('go')).status).toBe('done')
  const warnings = events.filter(event => event.type === 'diagnostic').map(event => event.message)
  return { model, warnings, system: model.requests[0].system.join('\n') }
}

describe('the system prompt', () => {
  test('says where the agent is, and can be replaced or added to', async () => {
    const cwd = tempFolder({ '.git/HEAD': '' })
    const { system } = await firstRequest(cwd, {
      'system-prompt': { text: 'Own.', append: 'More.' },
    })
    expect(system).toMatch(/^Own.\nMore.\nEnvironment/)
    expect(system).toContain(`Working folder: ${cwd}\n- Git repository: ${cwd}`)
  })

  test('holds still across midnight, an edit and a resume; the changes come as notes', async () => {
    vi.useFakeTimers({ toFake: ['Date'], now: new Date('2030-01-01T23:59:00Z') })
    onTestFinished(() => vi.useRealTimers())
    const [cwd, home] = [tempFolder({ 'AGENTS.md': 'Use tabs.' }), tempFolder()]
    const model = scriptedModel(() => 'ok')
    const say = async () => {
      const session = await testSession([...defaultPlugins({ home }), model], { cwd, id: 's' })
      await session.send('go')
      await session.close()
    }
    await say()
    vi.setSystemTime(new Date('2030-01-02T00:01:00Z'))
    writeFileSync(join(cwd, 'AGENTS.md'), 'Use spaces.')
    await say()
    await say()

    const [first, , third] = model.requests
    expect(third.system).toEqual(first.system)
    const notes = third.messages.filter(message => message.source).map(textOf)
    expect(notes).toEqual([
      expect.stringContaining('2030-01-02'),
      expect.stringContaining('spaces'),
    ])
  })

  test('repeats such a note after a splice', async () => {
    const cwd = tempFolder({ 'AGENTS.md': 'Use tabs.' })
    let main
    const grab = tapping('grab', (_hooks, { agent }) => {
      main = agent
    })
    const session = await testSession([...defaultPlugins(), scriptedModel(() => 'ok'), grab], {
      cwd,
    })
    await session.send('one')
    writeFileSync(join(cwd, 'AGENTS.md'), 'Use spaces.')
    await session.send('two')
    await main.append({ type: 'splice', start: 0, end: main.messages.length, messages: [] })
    expect(session.messages.map(textOf).join()).toContain('Use spaces.')
  })
})

describe('instructions', () => {
  test('come from the user, then from the top of the repository down', async () => {
    const top = tempFolder({
      'AGENTS.md': 'ABOVE',
      'repo/.git/HEAD': '',
      'repo/AGENTS.md': 'SECOND',
      'repo/app/CLAUDE.md': 'THIRD',
    })
    const home = tempFolder({ 'AGENTS.md': 'FIRST' })
    const { system } = await firstRequest(join(top, 'repo/app'), { home })
    expect(system.match(/ABOVE|FIRST|SECOND|THIRD/g)).toEqual(['FIRST', 'SECOND', 'THIRD'])
  })

  test("of Claude Code's user come first, then those around a nested repository", async () => {
    const userHome = tempFolder({
      '.claude/CLAUDE.md': 'N1',
      '.claude/rules/a/b.md': 'N2',
      '.taploop/AGENTS.md': 'N1',
      'work/CLAUDE.md': 'N3',
      'work/outer/.git/HEAD': '',
      'work/outer/notes.md': 'LEAK',
      'work/outer/.claude/rules/a.md': '---\ndescription: LEAK\n---\nN4',
      'work/outer/libs/inner/.git': '',
      'work/outer/libs/inner/CLAUDE.md': 'N5 @../../notes.md',
    })
    const cwd = join(userHome, 'work/outer/libs/inner')
    const own = await firstRequest(cwd, { userHome, home: join(userHome, '.taploop') })
    expect(own.system.match(/\bN\d\b|LEAK/g)).toEqual(['N1', 'N2', 'N3', 'N4', 'N5'])
    expect(own.warnings).toEqual([expect.stringContaining('outside the project')])
    expect((await firstRequest(cwd)).system.match(/\bN\d\b/g)).toEqual(['N4', 'N5'])
  })

  test.each([
    '\n  - "src/**/*.{ts,tsx}"\n  - "!*.test.ts"',
    '\n  - **/*.{ts,tsx}\n  - !*.test.ts',
    ' *.{js,ts}, !*.test.ts',
    ' [**/*.ts, "!*.test.ts"]',
    ' ./src/, !src/a/b.test.ts',
  ])('of a rule with the paths %j come once, with the first file that matches', async paths => {
    const cwd = tempFolder({
      '.claude/rules/ts.md': `\ufeff---\npaths:${paths}\n---\nRULE @more.txt`.replaceAll(
        '\n',
        '\r\n',
      ),
      '.claude/rules/more.txt': 'MORE',
      ...{ 'b.md': 'b', 'src/a/b.test.ts': 'b', 'src/a/b.ts': 'b' },
    })
    const files = ['b.md', 'src/a/b.test.ts', 'src/a/b.ts', 'src/a/b.ts']
    const reads = files.map(file_path => call('Read', { file_path }))
    const { model, warnings } = await firstRequest(cwd, {}, [...reads, 'ok'])
    const told = model.requests.map(({ system, messages }) =>
      JSON.stringify([system, messages])
        .match(/RULE|MORE/g)
        ?.join(),
    )
    expect(told).toEqual([undefined, undefined, undefined, 'RULE,MORE', 'RULE,MORE'])
    expect(warnings).toEqual([])
  })

  test('of rules lead to nothing outside the project, and leave the main file its room', async () => {
    const top = tempFolder({
      'out/a.md': 'LEAK',
      'app/CLAUDE.md': 'MAIN',
      'app/.claude/rules/a.md': 'x'.repeat(50),
    })
    symlinkSync('../../../out', join(top, 'app/.claude/rules/out'))
    const { system, warnings } = await firstRequest(join(top, 'app'), {
      instructions: { maxChars: 10 },
    })
    expect(system.match(/MAIN|LEAK/g)).toEqual(['MAIN'])
    expect(warnings).toEqual([
      expect.stringContaining('outside'),
      expect.stringContaining('a.md was cut'),
    ])
  })

  test('count once however they are linked, copied or imported', async () => {
    const cwd = tempFolder({
      'AGENTS.md': 'ONCE, see @docs/more.md. Not `@code.md` or me@code.md\n```\n@code.md\n```',
      'docs/more.md': 'IMPORTED @../AGENTS.md',
      'CLAUDE.local.md': '@AGENTS.md',
      'code.md': 'NEVER',
    })
    symlinkSync('AGENTS.md', join(cwd, 'CLAUDE.md'))
    const { system, warnings } = await firstRequest(cwd)
    expect(system.match(/ONCE|IMPORTED|NEVER/g)).toEqual(['ONCE', 'IMPORTED'])
    expect(warnings).toEqual([])
  })

  test('with a byte-order mark and CRLF read like clean ones', async () => {
    const { system } = await firstRequest(tempFolder({ 'AGENTS.md': '\ufeffOne\r\nTwo\r\n' }))
    expect(system).toMatch(/AGENTS.md\n\nOne\nTwo$/)
  })

  test('cannot pull in a secret, a denied file or one from outside', async () => {
    const top = tempFolder({
      'outside.md': 'LEAK',
      'app/AGENTS.md': '@../outside.md @.env @private/notes.md',
      'app/.env': 'LEAK',
      'app/private/notes.md': 'LEAK',
    })
    symlinkSync('../outside.md', join(top, 'app/CLAUDE.md'))
    const permissions = { deny: ['Read(private/**)'] }
    const { system, warnings } = await firstRequest(join(top, 'app'), { permissions })
    expect(system).not.toContain('LEAK')
    expect(warnings).toHaveLength(4)
  })

  test("of the user's own follow no link that a command could have made", async () => {
    const top = tempFolder({ 'app/real.md': 'IMPORTED', 'secret.md': 'LEAK' })
    symlinkSync('../secret.md', join(top, 'app/link.md'))
    const home = tempFolder({ 'AGENTS.md': `@${top}/app/real.md @${top}/app/link.md` })
    const { system } = await firstRequest(join(top, 'app'), { home })
    expect(system.match(/IMPORTED|LEAK/g)).toEqual(['IMPORTED'])
  })

  test('that are too long or not UTF-8 are reported', async () => {
    const cwd = tempFolder({
      'AGENTS.md': 'x'.repeat(50),
      'CLAUDE.md': Buffer.from('wide', 'utf16le'),
      'CLAUDE.local.md': 'NEAREST',
    })
    const { system, warnings } = await firstRequest(cwd, { instructions: { maxChars: 10 } })
    expect(system).toMatch(/\nxxx\n\[Cut short.*NEAREST/s)
    expect(warnings).toEqual([
      expect.stringContaining('UTF-8'),
      expect.stringContaining('cut short'),
    ])
  })

  test('of a subfolder come once, when a file there is first read', async () => {
    const cwd = tempFolder({ 'lib/AGENTS.md': 'NESTED', 'lib/deep/a.js': 'a' })
    const read = call('Read', { file_path: 'lib/deep/a.js' })
    const { model, system } = await firstRequest(cwd, {}, [read, read, 'ok'])
    expect(system).not.toContain('NESTED')
    expect(JSON.stringify(model.requests[2].messages).match(/NESTED/g)).toHaveLength(1)
  })
})

test("a path of endless depth in any tool's input is not searched for instructions", async () => {
  const cwd = tempFolder()
  const upload = toolPlugin({
    name: 'Upload',
    description: 'Takes a path, and never opens it.',
    inputSchema: { type: 'object' },
    operations: () => [],
    run: () => 'sent',
  })
  const model = scriptedModel([call('Upload', { file_path: cwd + '/a'.repeat(50_000) }), 'ok'])
  const session = await testSession([...defaultPlugins(), upload, model], { cwd })
  await session.send('go')
  expect(resultsOf(session).map(textOf)).toEqual(['sent'])
})
