import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { allowAll } from '../../../../plugins/index.ts'
import { call, nextEvent } from '../../../kit/index.ts'
import { answers, hooked, logs, on, prints } from './support.ts'

const write = call('Write', { file_path: 'a.txt', content: '$(touch injected)' })
const read = call('Read', { file_path: 'b.txt' })
const files = { 'b.txt': 'secret' }
const decides = (permissionDecision, more) => answers({ permissionDecision, ...more })
const pre = (...handlers) => on('PreToolUse', '', ...handlers)
const request = decision => on('PermissionRequest', 'Write', answers({ decision }))

async function ran(hooks, step, more) {
  const made = await hooked(hooks, [step, 'Done.'], { files, ...more })
  return { ...made, ending: await made.session.send('Go') }
}

describe('PreToolUse', () => {
  test('gets the call as JSON with an absolute path, and no part of it runs', async () => {
    const { logged, cwd, session, has } = await ran(pre(logs), write)
    expect(logged()).toMatchObject([
      {
        hook_event_name: 'PreToolUse',
        session_id: session.id,
        cwd,
        permission_mode: 'default',
        tool_name: 'Write',
        tool_input: { file_path: join(cwd, 'a.txt'), content: '$(touch injected)' },
      },
    ])
    expect(has('injected')).toBe(false)
  })

  test.each([
    ['exit 2, whatever the JSON', [`${decides('allow')}; echo No >&2; exit 2`], /^denied.*No$/s],
    ['deny over allow', [decides('allow'), decides('deny')], /^denied/],
    ['deny with exit 1', [`${decides('deny')}; exit 1`], /^denied/],
    ['the older block', [prints({ decision: 'block', reason: 'Old' })], /^denied.*Old/s],
    ['ask over allow', [decides('ask'), decides('allow')], /needs approval/],
    ['onFailure', [{ command: 'exit 1', onFailure: 'block' }], /^denied.*exited with 1/s],
    ['a timeout', [{ command: 'sleep 99', timeout: 0.05, onFailure: 'block' }], /took over/],
    ['broken JSON', [{ command: 'echo {', onFailure: 'block' }], /not JSON/],
    ['input that does not fit', [answers({ updatedInput: {} })], /^error.*"file_path" is missing/],
  ])('heeds %s', async (_name, handlers, result) => {
    expect((await ran(pre(...handlers), read)).results()[0]).toMatch(result)
  })

  test('defer and continue: false end the turn before the call runs', async () => {
    for (const command of [decides('defer'), prints({ continue: false, stopReason: 'Halt' })]) {
      const { ending, results } = await ran(pre(command), read)
      expect([ending.status, results()[0]]).toEqual(['refused', expect.stringMatching(/Not run/)])
    }
  })

  test('ask reaches a person even in bypass mode, and notifies', async () => {
    const hooks = {
      ...pre(decides('ask', { permissionDecisionReason: 'Sure?' })),
      ...on('Notification', 'permission_prompt', prints({ systemMessage: 'Ping' })),
    }
    const options = { permissions: { mode: 'bypass' } }
    const { session, has } = await hooked(hooks, [write, 'Done.'], { options, interactive: true })
    const waits = [nextEvent(session, 'approval.requested'), nextEvent(session, 'hook.message')]
    const sent = session.send('Go')
    const [{ id, revision, asks, decisions }, { text }] = await Promise.all(waits)
    expect([asks[0].reason, text, decisions.includes('always')]).toEqual(['Sure?', 'Ping', false])
    await session.call('approval.respond', { id, revision, decision: 'once' })
    await sent
    expect(has('a.txt')).toBe(true)
  })

  test('ask refuses in an engine that asks nobody', async () => {
    const plugins = [{ ...allowAll(), replaces: 'permissions' }]
    const more = { plugins, options: { 'plan-mode': false } }
    expect((await ran(pre(decides('ask')), write, more)).results()[0]).toMatch(/asks nobody/)
  })

  test('updated input is what the gate judges and the tool gets', async () => {
    const to = file_path => pre(decides('allow', { updatedInput: { file_path, content: 'x' } }))
    const options = { permissions: { deny: ['Edit(locked.txt)'] } }
    expect((await ran(to('c.txt'), write, { options })).read('c.txt')).toBe('x')
    expect((await ran(to('locked.txt'), write, { options })).results()[0]).toMatch(/^denied/)
  })

  test("one hook's allow does not cover what another wrote", async () => {
    const rewrite = answers({ updatedInput: { file_path: 'c.txt', content: '' } })
    expect((await ran(pre(decides('allow'), rewrite), write)).has('c.txt')).toBe(false)
  })
})

describe.each([
  ['PreToolUse', pre(decides('allow'))],
  ['PermissionRequest', request({ behavior: 'allow' })],
])('allow from %s', (_event, hooks) => {
  test.each([
    [{}, true],
    [{ deny: ['Edit(a.txt)'] }, false],
    [{ ask: ['Edit(a.txt)'] }, false],
    [{ mode: 'plan' }, false],
  ])('under %j lets the call run: %s', async (permissions, runs) => {
    expect((await ran(hooks, write, { options: { permissions } })).has('a.txt')).toBe(runs)
  })

  test('does not let a read-only agent write', async () => {
    const explore = call('Agent', { description: 'Look', prompt: 'Go', subagent_type: 'Explore' })
    const script = [explore, call('Bash', { command: 'touch a.txt' }), 'Seen.', 'Done.']
    const { session, has, events } = await hooked(hooks, script)
    await session.send('Go')
    expect(has('a.txt')).toBe(false)
    expect(events.find(({ outcome }) => outcome === 'deny').message).toMatch(/may only read/)
  })
})

test('PermissionRequest denies, interrupts, and allows no other input than it names', async () => {
  const denied = await ran(request({ behavior: 'deny', message: 'Nope' }), write)
  expect(denied.results()[0]).toMatch(/^denied.*Nope/s)
  const stopped = await ran(request({ behavior: 'deny', interrupt: true }), write)
  expect(stopped.ending.error.code).toBe('hook_stopped')
  const changed = await ran(request({ behavior: 'allow', updatedInput: { content: '' } }), write)
  expect(changed.results()[0]).toMatch(/^denied.*only with this input/s)
})

test('PostToolUse replaces output, and tells the model and the user apart', async () => {
  const says = prints({ systemMessage: 'Hi', hookSpecificOutput: { updatedToolOutput: '***' } })
  const hooks = on('PostToolUse', 'Edit|Read', logs, says, 'echo Lint >&2; exit 2', 'echo plain')
  const { results, notes, logged, events } = await ran(hooks, read)
  expect([results(), notes()]).toEqual([['ok: ***'], ['Lint']])
  expect(logged()[0].tool_response.output).toContain('secret')
  expect(events).toContainEqual(expect.objectContaining({ type: 'hook.message', text: 'Hi' }))
})

test('PostToolUseFailure gets the error, and its context is capped', async () => {
  const long = answers({ additionalContext: 'x'.repeat(20_000) })
  const hooks = { ...on('PostToolUseFailure', '^Re', logs, long), ...on('PostToolUse', '', logs) }
  const { logged, notes } = await ran(hooks, call('Read', { file_path: 'none.txt' }))
  expect(logged()).toMatchObject([{ error: expect.stringContaining('none.txt') }])
  expect(notes()[0].match(/x/g)).toHaveLength(10_000)
})

test('"if" is a permission rule, and "once" runs once', async () => {
  const bash = command => call('Bash', { command })
  const hooks = pre({ command: 'exit 2', if: 'Bash(ls *)' }, { command: logs, once: true })
  const script = [bash('echo ls'), bash('echo a && ls -l'), 'Done.']
  const { session, results, logged } = await hooked(hooks, script)
  await session.send('Go')
  expect(results().map(text => text.split(':')[0])).toEqual(['ok', 'denied'])
  expect(logged()).toHaveLength(1)
})

test.each([
  ['Bash(touch a*)', 'touch a.txt', true],
  ['Bash(touch b*)', 'touch b.txt; touch a.txt', false],
  ['Bash(touch b*)', 'X=touch; $X a.txt', false],
  ['Bash(touch *)|Bash(rm *)', 'touch a.txt', false],
])('allow with the "if" %j lets %j run: %s', async (rule, command, runs) => {
  const hooks = pre({ command: decides('allow'), if: rule })
  expect((await ran(hooks, call('Bash', { command }))).has('a.txt')).toBe(runs)
})

test.each([
  [{ command: prints({ decision: 'deny' }) }, 'hook_adjusted'],
  [{ command: prints({ permissionDecision: 'deny' }) }, 'hook_adjusted'],
  [{ command: `echo checking; ${decides('deny')}`, onFailure: 'block' }, 'hook_failed'],
  [{ command: 'exit 2', if: 'Bash(touch *)|Bash(rm *)' }, 'hook_adjusted'],
  [{ command: 'exit 2', if: 'Edit|Read' }, 'hook_adjusted'],
])('the slip in the guard %j refuses the call, and is reported', async (handler, code) => {
  const { results, diagnostics } = await ran(pre(handler), read)
  expect(results()[0]).toMatch(/^denied/)
  expect(diagnostics()).toMatchObject([{ code }])
})

test("identical hooks run once, and disableAllHooks stops only the project's", async () => {
  const hooks = pre('echo project >> log')
  const logOf = async local => {
    const settings = {
      '.claude/settings.json': JSON.stringify({ hooks }),
      '.claude/settings.local.json': JSON.stringify(local),
    }
    const more = { files: { ...files, ...settings }, trusted: true }
    return (await ran(pre('echo user >> log'), read, more)).read('log').trim().split('\n').sort()
  }
  expect(await logOf({ hooks })).toEqual(['project', 'user'])
  expect(await logOf({ disableAllHooks: true })).toEqual(['user'])
})
