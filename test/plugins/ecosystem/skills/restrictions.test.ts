import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { executableConfiguration } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { tempFolder } from '../../../support/fixtures.ts'
import { md, project, skill } from '../../../support/markdown.ts'

const guard = `hooks:
  PreToolUse:
    - matcher: Bash
      hooks:
        - type: command
          command: touch ran`
const options = { permissions: { mode: 'bypass' } }
const echo = call('Bash', { command: 'echo hi' })
const glob = call('Glob', { pattern: '*' })

test.each(['skills/a/SKILL.md', 'commands/a.md'])(
  'what the hooks of %s would check asks, from its use until /clear, also after a resume',
  async path => {
    const log = []
    const first = await project({ [`.claude/${path}`]: md(guard) }, { options, log })
    await first.send('Go', echo)
    await first.send('/a', echo, glob)
    await first.session.close()
    const p = await project({}, { cwd: first.cwd, options, log })
    await p.send('On', echo)
    expect(p.statuses()).toEqual(['ok', 'denied', 'ok', 'denied'])
    expect(p.results()[3]).toMatch(/needs approval.*\.md.*used again/s)
    await p.session.send('/clear')
    await p.send('Anew', echo)
    expect([p.statuses(), existsSync(join(p.cwd, 'ran'))]).toEqual([['ok'], false])
  },
)

const blocking = guard.replace('touch ran', 'echo Blocked >&2; exit 2')

test("in a trusted folder, a skill's hooks run from its use until /clear", async () => {
  const p = await project(skill('a', blocking), { options, trusted: true })
  await p.send('Go', echo)
  await p.send('/a', echo, glob)
  expect([p.statuses(), p.results()[1]]).toEqual([
    ['ok', 'denied', 'ok'],
    expect.stringContaining('Blocked'),
  ])
  await p.session.send('/clear')
  await p.send('Anew', echo)
  expect(p.statuses()).toEqual(['ok'])
})

test("in a trusted folder, an agent's hooks run while it works, and Stop is its own", async () => {
  const front = `${blocking}\n  Stop: [{ hooks: [{ command: touch stopped }] }]`
  const p = await project({ '.claude/agents/a.md': md(front) }, { options, trusted: true })
  await p.send('Go', echo)
  expect(existsSync(join(p.cwd, 'stopped'))).toBe(false)
  await p.send(
    'On',
    call('Agent', { description: 'd', prompt: 'p', subagent_type: 'a' }),
    echo,
    'Fine.',
    echo,
  )
  expect(JSON.stringify(p.model.requests[4].messages)).toContain('Blocked')
  expect([p.statuses(), existsSync(join(p.cwd, 'stopped'))]).toEqual([['ok', 'ok', 'ok'], true])
})

test.each([true, false])(
  "the hooks of an installed bundle's skill run after a yes: %s",
  async value => {
    const home = tempFolder({ 'plugins/b/skills/a/SKILL.md': md(guard) })
    const p = await project({}, { options: { ...options, home }, answer: () => 'once' })
    p.session.on(
      ({ type, id }) => type === 'ui.requested' && p.session.call('ui.respond', { id, value }),
    )
    await p.send('/b:a', echo)
    expect(p.events.find(({ type }) => type === 'ui.requested').detail).toContain('touch ran')
    expect([existsSync(join(p.cwd, 'ran')), p.asked.length]).toEqual([value, value ? 0 : 1])
  },
)

test('trust covers the hooks of a file, and not its text', async () => {
  const hashOf = async text =>
    Object.values(
      (await executableConfiguration(tempFolder({ '.claude/skills/a/SKILL.md': text }))).files,
    )
  const hashes = await hashOf(md(guard))
  expect([hashes.length, await hashOf(md(guard, 'Other.')), await hashOf(md('name: a'))]).toEqual([
    1,
    hashes,
    [],
  ])
  expect(await hashOf(md(blocking))).not.toEqual(hashes)
})

test("what an agent's hooks would check asks for that agent alone", async () => {
  const p = await project({ '.claude/agents/a.md': md(guard) }, { options })
  const start = call('Agent', { description: 'd', prompt: 'p', subagent_type: 'a' })
  await p.send('Go', start, echo, 'Fine.', echo)
  const decided = p.events.filter(event => event.type === 'permission.decided')
  expect(decided.map(({ outcome }) => outcome)).toEqual(['allow', 'deny', 'allow'])
})

test.each([
  ['hooks: &a\n  hooks: *a\n  PreToolUse: []', ['denied', 'denied']],
  ['hooks:\n  PreToolUse:\n  matcher: a: b', ['denied', 'denied']],
  [`hooks: { PreToolUse: [${Array(50).fill('{ matcher: x }')}] }`, ['denied', 'denied']],
  ['hooks: { Stop: [{ hooks: [{ command: "true" }] }] }', ['ok', 'ok']],
])('with %j, calls are %j', async (front, statuses) => {
  const p = await project(skill('a', front), { options })
  await p.send('/a', echo, glob)
  expect(p.statuses()).toEqual(statuses)
})

test('disallowed-tools holds in a turn that goes on after a resume', async () => {
  const log = []
  const first = await project(skill('a', 'disallowed-tools: Glob, Bash(echo *)'), { options, log })
  await first.send('/a')
  await first.session.close()
  const agents = []
  const holder = { name: 'holder', apply: ({ agent }) => void agents.push(agent) }
  const steps = [glob, echo, 'Done.']
  const p = await project({}, { cwd: first.cwd, options, log, steps, plugins: [holder] })
  const message = { role: 'user', source: 'holder', content: [{ type: 'text', text: 'Go on.' }] }
  await agents[0].claim(agent => agent.append({ type: 'message', message }))
  await p.send('Next', glob, echo)
  expect(p.statuses()).toEqual(['denied', 'denied', 'ok', 'ok'])
})
