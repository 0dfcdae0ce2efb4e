import fc from 'fast-check'
import { describe, expect, test, vi } from 'vitest'
import { toolPlugin } from '../../../../plugins/index.ts'
import { call, nextEvent } from '../../../kit/index.ts'
import { answers, hooked, on, prints } from './support.ts'

const command = 'echo No >&2; exit 2'
const refuses = { type: 'command', command }
const pre = (...handlers) => on('PreToolUse', 'Bash', ...handlers)
const touch = call('Bash', { command: 'touch made' })
const glob = call('Glob', { pattern: '*' })
const bypass = { permissions: { mode: 'bypass' } }

const outcomeOf = text => {
  if (/needs approval/.test(text)) return 'asks'
  return /a hook refused it/.test(text) ? 'refused' : text.split(':')[0]
}

/** What becomes of these calls where only a hook can hold one up. */
async function tried(hooks, calls = [touch, glob], more = {}) {
  const made = await hooked(hooks, [...calls, 'Done.'], { options: bypass, ...more })
  await made.session.send('Go')
  const codes = made.diagnostics().map(({ code }) => code)
  return { ...made, codes, outcomes: made.results().map(outcomeOf) }
}

describe('a guard whose meaning is plain runs', () => {
  test.each([
    'bash',
    'Edit, Bash',
    ' Edit | bash ',
    'Edit Bash',
    'Bsah',
    'Bash.',
    '\uff22ash\u200b',
    'shell',
    '*sh',
    'mcp__*, Ba*',
    '^( edit | bash )$',
    'mcp__.* , Bash',
    'bash.*',
    '^(?!Glob)',
    'Bash(*)',
    'Bash(touch *)',
    'Edit(*.ts)|Bash(touch:*)',
    ['Edit', 'Bash'],
  ])('with the matcher %j', async matcher => {
    expect((await tried(on('PreToolUse', matcher, command))).outcomes).toEqual(['refused', 'ok'])
  })

  test.each(['Bash(rm *)', 'Edit|Write', 'BashOutput', 'sh', 'Web(Fetch|Search)', 'LO.*'])(
    'but %j means neither call',
    async matcher => {
      expect((await tried(on('PreToolUse', matcher, command))).outcomes).toEqual(['ok', 'ok'])
    },
  )

  test.each(['mcp__hub', 'mcp__*__delete*', 'MCP__hub__.*'])(
    'for a server, as %j',
    async matcher => {
      const name = 'mcp__hub__delete_all'
      const tool = { name, description: 'd', inputSchema: { type: 'object' }, run: () => 'Gone' }
      const more = { plugins: [toolPlugin(tool)] }
      const { outcomes } = await tried(on('PreToolUse', matcher, command), [call(name), glob], more)
      expect(outcomes).toEqual(['refused', 'ok'])
    },
  )

  test.each([
    { preToolUse: [{ matcher: 'Bash', hooks: [refuses] }] },
    { pre_tool_use: [{ matcher: 'Bash', hooks: [refuses] }] },
    { PreToolUes: [{ matcher: 'Bash', hooks: [refuses] }] },
    { PreToolUse: [{ matcher: 'Bash', hooks: [{ command }] }] },
    { PreToolUse: [{ matcher: 'Bash', ...refuses }] },
    { PreToolUse: { Matcher: 'Bash', hooks: command } },
    pre({ command, timeout: '30' }),
    pre({ command, timeout: 'soon' }),
    pre({ command, timeout: 0 }),
    pre({ command, async: 'false' }),
    pre({ command, type: 'Command' }),
    pre({ command, timeoutSec: 5 }),
  ])('from %j, and the slip is named', async hooks => {
    const { outcomes, codes } = await tried(hooks)
    expect([outcomes, codes]).toEqual([['refused', 'ok'], ['hook_adjusted']])
  })

  test('for every tool, with the matcher "all"', async () => {
    expect((await tried(on('PreToolUse', 'all', command))).outcomes).toEqual(['refused', 'refused'])
  })

  test('from a settings file without the key "hooks"', async () => {
    const files = { '.claude/settings.json': JSON.stringify(pre(command)) }
    const { outcomes } = await tried({}, undefined, { files, trusted: true })
    expect(outcomes).toEqual(['refused', 'ok'])
  })

  test.each([
    prints({ decision: 'Block' }),
    answers({ decision: 'block' }),
    answers({ permissionDecision: 'DENY' }),
    answers({ permissionDecision: 'block' }),
  ])('and refuses with %s', async says => {
    expect((await tried(pre(says))).outcomes).toEqual(['refused', 'ok'])
  })

  test('but allows only what its matcher names exactly', async () => {
    const allowing = matcher => on('PreToolUse', matcher, answers({ permissionDecision: 'allow' }))
    const run = matcher => tried(allowing(matcher), [touch], { options: {} })
    expect(await run('Bash')).toMatchObject({ outcomes: ['ok'], codes: [] })
    expect(await run('bash')).toMatchObject({ outcomes: ['asks'], codes: ['hook_adjusted'] })
  })
})

describe('a guard that cannot check a call has it ask', () => {
  test.each([
    [{ type: 'prompt' }, /"prompt" is missing/],
    [{ type: 'agent', prompt: 'Safe?' }, /"agent"/],
    [{ type: 'http', url: 'file:///check' }, /must start with http/],
    [{ comand: 'exit 2' }, /"command" is missing/],
    [{ command, shell: 'powershell' }, /Only Bash/],
    ['bash missing.sh', /127/],
    ['node missing.js', /Cannot find module/],
    ['no-such-jq .command; exit 0', /command not found/],
    ['kill -9 $$', /exited with/],
    ['echo Traceback >&2; exit 1', /Traceback/],
    ['echo {', /not JSON/],
    [`echo Checking; ${answers({ permissionDecision: 'deny' })}`, /follows other output/],
    [{ command: 'sleep 99', timeout: '0.05' }, /took over/],
    [{ command: 'exit 126', once: true }, /126/],
  ])('%j', async (handler, why) => {
    const { outcomes, results, has } = await tried(pre(handler), [touch, glob, touch])
    expect([outcomes, has('made')]).toEqual([['asks', 'ok', 'asks'], false])
    expect(results()[0]).toMatch(why)
  })

  test.each(['Bash(touch.*)', 'Bash(rm|touch)'])(
    'half a rule and half a pattern: %j',
    async text => {
      expect((await tried(on('PreToolUse', text, 'true'))).outcomes).toEqual(['asks', 'ok'])
    },
  )

  test.each([
    on('PreToolUse', '(Bash', 'true'),
    on('PreToolUse', 'tool == "Bash"', 'true'),
    on('PreToolUse', { tool: 'Bash' }, 'true'),
    on('PreToolUse', 'git push', 'true'),
    on('PreToolUse', '\u201cBash\u201d', 'true'),
    on('BeforeTool', '', 'true'),
    { PreToolUse: true },
  ])('every call, for %j', async hooks => {
    const { outcomes, codes } = await tried(hooks)
    expect([outcomes, codes]).toEqual([['asks', 'asks'], ['hook_skipped']])
  })

  test.each([
    pre('grep -q "rm -rf" && exit 2'),
    pre({ command: 'bash missing.sh', onFailure: 'continue' }),
    pre({ type: 'http', async: true }),
    pre({ type: 'prompt', if: 'Bash(rm *)' }),
    on('PostToolUse', '', 'bash missing.sh', { type: 'prompt' }),
    on('PermissionDenied', '', 'true'),
  ])('but not for %j', async hooks => {
    expect((await tried(hooks)).outcomes).toEqual(['ok', 'ok'])
  })

  test.each(['bash missing.sh', 'exit 2', { type: 'prompt' }])(
    'although another hook allows the request: %j',
    async broken => {
      const allows = answers({ decision: { behavior: 'allow' } })
      const hooks = on('PermissionRequest', '', allows, broken)
      expect((await tried(hooks, [touch], { options: {} })).outcomes).toEqual(['asks'])
    },
  )

  test('a person is told why, and may let it run', async () => {
    const more = { options: bypass, interactive: true }
    const { session, has } = await hooked(pre('bash gone.sh'), [touch, 'Done.'], more)
    const requested = nextEvent(session, 'approval.requested')
    const sent = session.send('Go')
    const { id, asks } = await requested
    expect(asks[0].reason).toMatch(/PreToolUse hook in the options.*127.*gone\.sh/)
    await session.call('approval.respond', { id, decision: 'once' })
    await sent
    expect(has('made')).toBe(true)
  })

  test('whatever stands for its handler, a guard is never dropped', async () => {
    const handlers = fc.dictionary(
      fc.constantFrom('type', 'timeout', 'shell', 'statusMessage', 'other'),
      fc.jsonValue({ maxDepth: 1 }),
    )
    const property = fc.asyncProperty(handlers, async fields => {
      const { has } = await tried({ PreToolUse: [{ hooks: [{ ...fields, command }] }] }, [touch])
      expect(has('made')).toBe(false)
    })
    await fc.assert(property, { seed: 17, numRuns: 25 })
  })
})

describe('a UserPromptSubmit hook that cannot run', () => {
  const statuses = async (handler, prompts, interactive) => {
    const made = await hooked(on('UserPromptSubmit', '', handler), undefined, { interactive })
    const results = []
    for (const prompt of prompts) results.push(await made.session.send(prompt))
    return results.map(({ status, returned }) => returned?.[0].text ?? status)
  }

  test.each(['bash missing.sh', { type: 'http' }])(
    'hands prompts back until a person sends one again: %j',
    async handler => {
      const prompts = ['a', 'b', 'b', 'c']
      expect(await statuses(handler, prompts, true)).toEqual(['a', 'b', 'done', 'done'])
      expect(await statuses(handler, prompts, false)).toEqual(prompts)
    },
  )

  test('is not one that ran and complained', async () => {
    expect(await statuses('echo fatal >&2; exit 128', ['a'], false)).toEqual(['done'])
  })
})

describe('output that a PostToolUse hook has not seen is withheld', () => {
  const read = call('Read', { file_path: 'a.txt' })
  const files = { 'a.txt': 'hunter2' }

  test('if it fails, with onFailure: block', async () => {
    const hooks = on('PostToolUse', 'Read', { command: 'exit 1', onFailure: 'block' })
    const { results } = await tried(hooks, [read], { files })
    expect(results()).toEqual([expect.stringMatching(/^ok: .*withheld\.\]$/)])
  })

  test('if the turn is interrupted', async () => {
    const hooks = on('PostToolUse', 'Read', 'touch begun; sleep 99')
    const { session, has } = await hooked(hooks, [read], { files })
    const sent = session.send('Go')
    await vi.waitFor(() => expect(has('begun')).toBe(true), { timeout: 20_000 })
    await session.interrupt()
    await sent
    expect(JSON.stringify(session.messages)).not.toContain('hunter2')
  })
})
