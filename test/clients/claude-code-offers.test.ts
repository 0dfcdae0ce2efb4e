import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { defaultPlugins } from 'taploop/plugins'
import { expect, test } from 'vitest'
import { offerClaudeCode } from '../../clients/cli/first-run/claude-code.ts'
import { readSettings } from '../../clients/common/setup/settings.ts'
import { collectEvents, scriptedModel } from '../kit/index.ts'
import { tempFolder, testEngine } from '../support/fixtures.ts'

const json = JSON.stringify

/** A user of Claude Code, in a project that has a marketplace of its own. */
function user() {
  const names = ['mine', 'ours', 'off']
  const cwd = tempFolder({
    '.git/HEAD': '',
    'market/.claude-plugin/marketplace.json': json({
      ...{ name: 'team', owner: { name: 'Ada' } },
      plugins: names.map(name => ({ name, source: `./${name}` })),
    }),
    ...Object.fromEntries(names.map(name => [`market/${name}/commands/${name}.md`, 'Go.'])),
    '.claude/settings.json': json({
      enabledPlugins: { 'ours@team': true, 'off@team': false },
      extraKnownMarketplaces: { team: { source: { source: 'directory', path: './market' } } },
    }),
  })
  const server = { command: 'true', env: { KEY: 'hunter2' } }
  const userHome = tempFolder({
    '.claude/settings.json': json({
      hooks: { Stop: [{ hooks: [{ type: 'command', command: 'touch \u001b[2Kran' }] }] },
      enabledPlugins: { 'mine@team': true, 'off@team': true },
    }),
    '.claude.json': `\uFEFF${json({
      mcpServers: { all: server, unwanted: server },
      projects: {
        [cwd]: { mcpServers: { here: server }, disabledMcpServers: ['unwanted'] },
        '/other': { mcpServers: { elsewhere: server } },
      },
    })}`,
  })
  const home = join(userHome, '.taploop')
  const options = async () => ({ ...(await readSettings(home)), home, userHome })

  async function offer(...answers) {
    const shown = []
    const ask = async prompt => shown.push(prompt) && answers.shift()
    await offerClaudeCode(await options(), cwd, { say: text => shown.push(text), ask })
    expect(answers).toEqual([])
    return shown.join('\n')
  }
  async function open() {
    const plugins = defaultPlugins({ ...(await options()), models: false, retry: false })
    const engine = await testEngine([...plugins, scriptedModel(() => 'Done.')])
    const session = await engine.openSession({ cwd, trusted: true })
    const events = collectEvents(session)
    await session.send('Go')
    return {
      waiting: events.filter(({ code }) => code === 'settings_ignored').map(each => each.message),
      hooks: (await session.call('hook.list')).hooks.length,
      servers: (await session.call('mcp.list')).map(({ name }) => name).sort(),
    }
  }
  return { cwd, home, offer, open }
}

test('what is undecided is named in a session, and a yes puts it to use', async () => {
  const { cwd, home, offer, open } = user()
  const shown = await offer()
  expect(shown).toMatch(
    /Stop: touch.*all: true.*here: true.*mine@team, for you.*ours@team, for this/s,
  )
  for (const hidden of ['hunter2', '\u001b', 'elsewhere', 'unwanted', 'off@team'])
    expect(shown).not.toContain(hidden)
  const before = await open()
  expect(before).toMatchObject({ hooks: 0, servers: [] })
  for (const named of ['The hooks in', ': all, here.', 'mine@team, ours@team.'])
    expect(before.waiting.join()).toContain(named)

  await offer('y', 'maybe', 'yes', 'y', 'y', 'y')
  const places = [join(home, 'plugins'), join(cwd, '.taploop/plugins')]
  const has = name => places.map(place => existsSync(join(place, name)))
  expect([...has('mine'), ...has('ours')]).toEqual([true, false, false, true])
  expect(await open()).toEqual({ waiting: [], hooks: 1, servers: ['all', 'here'] })
  expect(await offer()).toBe('')
})

test('a no is remembered, fetches nothing, and ends the warnings', async () => {
  const { home, offer, open } = user()
  await offer('n', 'n', 'n')
  expect(existsSync(join(home, 'marketplaces.json'))).toBe(false)
  expect(await open()).toEqual({ waiting: [], hooks: 0, servers: [] })
  expect(await offer()).toBe('')
})
