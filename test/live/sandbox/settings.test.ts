import { mkdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { defaultPlugins } from 'taploop/plugins'
import { scriptedModel } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { optionsFor, pluginsFor } from '../../../server/local/composition.ts'
import { preset } from '../../plugins/permissions/gated.ts'
import { tempFolder, testSession } from '../../support/fixtures.ts'

const guard = { type: 'command', command: 'bash .claude/hooks/guard.sh', if: 'Bash(git push *)' }
const settings = JSON.stringify({
  permissions: { deny: ['Read(*.txt)'], allow: ['Bash(touch *)'] },
  env: { KEY: 'dummy' },
  hooks: { PreToolUse: [{ matcher: 'Bash', hooks: [guard] }] },
})
const repository = () =>
  tempFolder({
    '.git/HEAD': '',
    '.claude/settings.json': settings,
    '.claude/hooks/guard.sh': 'echo No pushing >&2; exit 2',
    'apps/api/a.txt': '',
  })
const openIn = (top, sandbox, permissions = { mode: 'bypass' }) =>
  preset({ sandbox, permissions }, { cwd: join(top, 'apps/api'), trusted: true })

test('a hook in a sandbox has its transcript and its env file, and posts nothing', async () => {
  const command = `path=$(sed 's/.*"transcript_path":"\\([^"]*\\)".*/\\1/')
    echo "export SEEN=$(grep -c '"role":"user"' "$path")" >> "$CLAUDE_ENV_FILE"`
  const handlers = [
    { type: 'command', command },
    { type: 'http', url: 'http://hooks.invalid/' },
  ]
  const hooks = { SessionStart: [{ hooks: handlers }] }
  const cwd = tempFolder({ '.claude/settings.json': JSON.stringify({ hooks }) })
  const options = { sandbox: {}, permissions: { mode: 'bypass' } }
  const { attempt, ofType } = await preset(options, { cwd, trusted: true })
  expect((await attempt('Bash', { command: 'echo "[$SEEN]"' })).text).toMatch(/\[[1-9]]/)
  expect(ofType('diagnostic')).toMatchObject([
    { message: expect.stringMatching(/outside the sand/) },
  ])
})

describe("the settings at the top of a session's repository", () => {
  test('work in full if it is readable', async () => {
    const top = repository()
    const { attempt } = await openIn(top, { readable: [top] })
    expect((await attempt('Bash', { command: 'git push' })).text).toContain('No pushing')
    expect((await attempt('Bash', { command: 'echo $KEY' })).text).toContain('dummy')
  })

  test('forbid, and give nothing away, if it is hidden', async () => {
    const top = repository()
    const { attempt, bash, ofType } = await openIn(top, {})
    expect((await attempt('Read', { file_path: 'a.txt' })).verdict).toBe('deny')
    expect(await bash('git push')).toBe('ask')
    const { text } = await attempt('Bash', { command: 'echo "[$KEY]"; ls -A ../..' })
    expect(text).toMatch(/^\[\]\napps\n/)
    expect(ofType('diagnostic').map(({ code }) => code)).toEqual(['settings_hidden'])
    expect(await (await openIn(top, {}, {})).bash('touch a')).toBe('ask')
  })

  test('are not read through a hidden link', async () => {
    const top = repository()
    mkdirSync(join(top, '.taploop'))
    const other = join(tempFolder({ 'a.json': '{}' }), 'a.json')
    symlinkSync(other, join(top, '.taploop/settings.json'))
    const plugins = [...defaultPlugins({ sandbox: {} }), scriptedModel([])]
    await expect(testSession(plugins, { cwd: join(top, 'apps/api') })).rejects.toThrow(/a link/)
  })

  test.each([
    ['.', 1],
    ['apps', 0],
  ])("count for a server's tenant only within its root: %s", async (folder, count) => {
    const top = repository()
    const tenant = { name: 'a', root: join(top, folder) }
    const plugins = await pluginsFor(
      tenant,
      tenant.root,
      optionsFor(tenant, tempFolder(), true),
      [],
    )
    const session = await testSession([...plugins, scriptedModel([])], {
      cwd: join(top, 'apps/api'),
    })
    expect(await session.call('settings.list')).toHaveLength(count)
  })
})
