import { chmodSync, existsSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { AgentFiles, CommandFiles, CommandHooks, McpServers, Skills } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { tempFolder } from '../../../support/fixtures.ts'
import { project as opened } from '../../../support/markdown.ts'
import { loaded } from './support.ts'

const manifest = '.claude-plugin/plugin.json'
const usual = {
  [manifest]: '\ufeff{\r\n"name": "kit", "version": "1.2.0" }',
  'skills/a/SKILL.md': '',
  'commands/c.md': '',
  'agents/d.md': '',
  'hooks/hooks.json': '{ "hooks": { "Stop": [] } }',
  '.mcp.json': '{ "s": { "command": "x" } }',
}
const under = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [`${folder}/${path}`, text]))

/** Stand-ins for the five services, which note what they hold. */
async function withBundle(files, { project, ...given } = {}) {
  const held = new Set()
  const provides = [Skills, CommandFiles, AgentFiles, CommandHooks, McpServers]
  const registry = service => ({
    add(...args) {
      const item = { service: service.name, origin: args.at(-1), settings: args.at(-2) }
      held.add(item)
      return () => held.delete(item)
    },
  })
  const standIn = {
    name: 'stand-in',
    provides,
    apply: ({ provide }) => void provides.map(service => provide(service, registry(service))),
  }
  const context = await loaded({
    [project ? 'project' : 'user']: under(project ? '.taploop/plugins/b' : 'plugins/b', files),
    without: ['skills', 'commands', 'agent-files', 'command-hooks', 'mcp'],
    more: [standIn],
    ...given,
  })
  const short = ({ service, origin }) =>
    `${service} ${origin.path.replaceAll('\\', '/').split('/plugins/b')[1]}`
  return { ...context, held, parts: () => [...held].map(short) }
}

test('each part goes to its service with the variables, and leaves with the bundle', async () => {
  const files = { ...usual, 'monitors/x': '', 'bin/x': '' }
  const { home, cwd, session, held, parts, said } = await withBundle(files)
  expect(parts()).toEqual([
    'skills /skills',
    'command-files /commands',
    'agent-files /agents',
    'command-hooks /hooks/hooks.json',
    'mcp /.mcp.json',
  ])
  const variables = {
    CLAUDE_PLUGIN_ROOT: join(home, 'plugins/b'),
    CLAUDE_PLUGIN_DATA: join(home, 'plugin-data/kit'),
    CLAUDE_PROJECT_DIR: cwd,
  }
  expect([...held].at(-1)).toMatchObject({
    settings: { s: { command: 'x' } },
    origin: { scope: 'user', bundle: { name: 'kit', variables } },
  })
  expect(existsSync(variables.CLAUDE_PLUGIN_DATA)).toBe(true)
  expect(said()).toMatchObject([{ message: expect.stringContaining('use: monitors') }])
  await session.call('plugin.disable', { name: 'kit' })
  expect(parts()).toEqual([])
})

test('path keys replace commands and agents, and add to the rest', async () => {
  const keys = {
    skills: ['./skills/a', './more'],
    commands: './other.md',
    agents: [],
    hooks: ['./hooks/hooks.json', { Stop: [] }],
    mcpServers: { t: { command: 'y' } },
  }
  const files = { ...usual, [manifest]: JSON.stringify(keys), 'more/SKILL.md': '', 'other.md': '' }
  const { parts, held } = await withBundle(files)
  expect(parts()).toEqual([
    'skills /skills',
    'skills /more',
    'command-files /other.md',
    'command-hooks /hooks/hooks.json',
    `command-hooks /${manifest}`,
    'mcp /.mcp.json',
    `mcp /${manifest}`,
  ])
  expect([...held][4].settings).toEqual({ hooks: { Stop: [] } })
})

test('a lone SKILL.md needs no manifest', async () => {
  expect((await withBundle({ 'SKILL.md': '' })).parts()).toEqual(['skills '])
})

test.each([
  ['{ "commands": "./../.." }', 'leads out of the bundle'],
  ['{ "agents": "./gone" }', 'which is not there'],
  ['{ "name": "../x" }', 'its name may have only'],
  ['{ "skills": 1 }', '"skills" must be'],
  ['{\n"name" }', 'plugin.json:2'],
])('the manifest %j is refused', async (text, words) => {
  await expect(withBundle({ [manifest]: text })).rejects.toThrow(words)
})

test('a link out of the bundle is refused', async () => {
  const { home, session } = await withBundle({ [manifest]: '{}' })
  symlinkSync(tempFolder(), join(home, 'plugins/b/commands'), 'junction')
  await expect(session.call('plugin.reload', { name: 'b' })).rejects.toThrow('leads out')
})

test("a project's bundle gives its text untrusted, and the rest only when trusted", async () => {
  const untrusted = await withBundle(usual, { project: true })
  expect(untrusted.parts()).toEqual([
    'skills /skills',
    'command-files /commands',
    'agent-files /agents',
  ])
  expect(untrusted.said()).toMatchObject([{ code: 'folder_untrusted' }])
  const { held, home } = await withBundle(usual, { project: true, trusted: true })
  expect([...held].map(({ origin }) => origin.scope)).toEqual(Array(5).fill('project'))
  expect(existsSync(join(home, 'plugin-data/kit'))).toBe(false)
})

test("an untrusted project's broken bundle is reported, and stops nothing", async () => {
  const { said } = await withBundle({ [manifest]: '{' }, { project: true })
  expect(said()).toMatchObject([{ level: 'error', code: 'plugin_load_failed' }])
})

test('a part that the engine has no service for is reported', async () => {
  const { said } = await withBundle({ 'SKILL.md': '' }, { more: [] })
  expect(said()).toMatchObject([{ code: 'bundle_part_skipped' }])
})

const userConfig = {
  region: { type: 'string', default: 'eu' },
  token: { type: 'string', required: true, sensitive: true },
}
const variable = key => `$\{user_config.${key}}`

async function configured(given) {
  const home = tempFolder(
    under('plugins/b', {
      [manifest]: JSON.stringify({ userConfig }),
      'commands/c.md': `In ${variable('region')} with ${variable('token')}`,
      'hooks/hooks.json':
        '{ "hooks": { "Stop": [{ "hooks": [{ "command": "printenv CLAUDE_PLUGIN_OPTION_TOKEN > got" }] }] } }',
      'bin/greet': '#!/bin/sh\necho Hello',
      'bin/ls': '#!/bin/sh\necho Hidden',
    }),
  )
  for (const name of ['greet', 'ls']) chmodSync(join(home, 'plugins/b/bin', name), 0o755)
  const loader = { options: { b: given }, skipBroken: true }
  const workspace = { env: { PATH: process.env.PATH } }
  return opened({}, { options: { home, loader, workspace, permissions: { allow: ['Bash'] } } })
}

test('options reach hooks, and text unless they are sensitive; bin/ joins the end of PATH', async () => {
  const p = await configured({ token: 's3cret' })
  await p.send('/b:c', call('Bash', { command: 'greet; ls' }))
  expect(p.history()).toContain(`In eu with ${variable('token')}`)
  expect(readFileSync(join(p.cwd, 'got'), 'utf8')).toBe('s3cret\n')
  expect(p.results()[0].match(/Hello|Hidden/g)).toEqual(['Hello'])
  await p.session.call('plugin.disable', { name: 'b' })
  await p.send('On', call('Bash', { command: 'greet' }))
  expect(p.results()[1]).toContain('not found')
})

test.each([
  [{}, /no value for token.*loader\.options/],
  [{ token: 't', regoin: 'us' }, /regoin/],
  [{ token: 1 }, /token.*string/],
])(
  'with the options %j, nothing of a bundle runs, and the cause is named',
  async (given, cause) => {
    const p = await configured(given)
    await p.send('Go')
    expect(p.events.map(({ message }) => message).join()).toMatch(cause)
    expect(existsSync(join(p.cwd, 'got'))).toBe(false)
  },
)
