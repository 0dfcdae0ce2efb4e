import { expect, test, vi } from 'vitest'
import { CommandHooks, Compaction, summariser } from '../../../../plugins/index.ts'
import { call, nextEvent } from '../../../kit/index.ts'
import { tempFolder } from '../../../support/fixtures.ts'
import { answers, hooked, logs, on, prints } from './support.ts'

const eventually = check => vi.waitFor(check, { timeout: 20_000 })
const until = file => `until [ -e ${file} ]; do sleep 0.02; done`
const summarises = summariser({ name: 'brief', summarise: () => 'They talked at length.' })
const long = () => 'Word. '.repeat(2000)

test("a bundle's SessionStart hook runs once, with its variables kept as text", async () => {
  const root = '/a b/$(touch injected)'
  const variable = ['$', '{CLAUDE_PLUGIN_ROOT}'].join('')
  const hooks = on('SessionStart', 'startup', `echo "${variable}"`, {
    command: 'echo',
    args: [`${variable};`],
  })
  const bundle = { name: 'b', variables: { CLAUDE_PLUGIN_ROOT: root } }
  const loader = {
    name: 'bundles',
    needs: [CommandHooks],
    apply: context =>
      context.hooks.open.tap({ name: 'add', stage: 'last' }, () => {
        context.use(CommandHooks).add({ hooks }, { path: '/b', scope: 'user', bundle })
      }),
  }
  const { session, notes, has } = await hooked({}, undefined, { plugins: [loader] })
  await session.send('One')
  await session.send('Two')
  expect(notes(0)).toEqual([`${root}\n\n${root};`])
  expect([notes(1), has('injected')]).toEqual([notes(0), false])
})

test('hooks follow a session through compaction, /clear, closing and a resume', async () => {
  const hooks = {
    ...on('SessionStart', '', `${logs}; echo Hello`),
    ...on('PreCompact', 'manual', logs),
    ...on('PostCompact', '', logs),
    ...on('SessionEnd', '', logs),
  }
  const made = await hooked(hooks, long, { plugins: [summarises] })
  const { session, engine, cwd, logged, notes, model } = made
  for (const input of ['One', 'Two', '/compact tests', '/clear', 'Three']) await session.send(input)
  expect([model.requests.length, notes()]).toEqual([3, ['Hello']])
  await session.close()
  await (await engine.openSession({ id: session.id, cwd })).send('Four')
  expect(logged()).toMatchObject([
    { source: 'startup' },
    { trigger: 'manual', custom_instructions: 'tests' },
    { source: 'compact' },
    { compact_summary: 'They talked at length.' },
    { reason: 'clear' },
    { source: 'clear' },
    { reason: 'other' },
    { source: 'resume' },
  ])
})

test('PreCompact blocks /compact and a pass at the threshold', async () => {
  const options = { compaction: { contextWindow: 30_000, threshold: 0.3, target: 0.2 } }
  const hooks = on('PreCompact', '', 'echo Wait >&2; exit 2')
  const made = await hooked(hooks, long, { plugins: [summarises], options })
  for (const input of 'abcde') expect((await made.session.send(input)).status).toBe('done')
  expect(made.diagnostics().map(({ code }) => code)).toContain('compaction_stopped')
  expect((await made.session.send('/compact')).error.message).toMatch(/not compacted: Wait/)
  expect(made.session.messages).toHaveLength(10)
})

test('UserPromptSubmit refuses a prompt, adds context, and keeps inputs in order', async () => {
  const command = `case "$(cat)" in *'"slow"'*) sleep 0.2; echo Extra;; *'"bad"'*) echo No >&2; exit 2;; esac`
  const { session, notes } = await hooked(on('UserPromptSubmit', '', command))
  const [, bad] = await Promise.all(['slow', 'bad', 'quick'].map(text => session.send(text)))
  expect(bad).toMatchObject({ status: 'refused', returned: [{ text: 'bad' }] })
  const said = session.messages.filter(({ role, source }) => role === 'user' && !source)
  expect(said.flatMap(({ content }) => content.map(({ text }) => text))).toEqual(['slow', 'quick'])
  expect(notes(0)).toEqual(['Extra'])
})

test('Stop keeps a turn going 8 times at most', async () => {
  const made = await hooked(on('Stop', '', `${logs}; echo More >&2; exit 2`))
  expect((await made.session.send('Go')).status).toBe('done')
  expect(made.notes()).toEqual(Array(8).fill('More'))
  expect(made.logged().slice(0, 2)).toMatchObject([
    { stop_hook_active: false, last_assistant_message: 'Done.' },
    { stop_hook_active: true },
  ])
  expect(made.diagnostics()).toMatchObject([{ code: 'hook_limit' }])
})

test('a sub-agent has its own start and stop, and Task names Agent', async () => {
  const hooks = {
    ...on('PreToolUse', 'Task', logs),
    ...on('SubagentStart', '', answers({ additionalContext: 'Be brief' })),
    ...on('SubagentStop', '', { command: `${logs}; echo Again >&2; exit 2`, once: true }),
  }
  const script = [call('Agent', { description: 'Look', prompt: 'Go' }), 'A', 'B', 'Done.']
  const { session, notes, logged } = await hooked(hooks, script)
  expect((await session.send('Go')).text).toBe('Done.')
  expect([notes(2), notes(3)]).toEqual([['Be brief', 'Again'], []])
  expect(logged()).toMatchObject([{ tool_name: 'Agent' }, { agent_type: 'general-purpose' }])
})

test.each(['kit:review', '^kit:.*$'])("the matcher %s takes a bundle's agent", async matcher => {
  const home = tempFolder({
    'plugins/kit/agents/review.md': '---\nname: review\ndescription: Reviews\n---\nReview.',
  })
  const agent = call('Agent', { description: 'Look', prompt: 'Go', subagent_type: 'kit:review' })
  const hooks = on('SubagentStop', matcher, logs)
  const made = await hooked(hooks, [agent, 'A', 'Done.'], { options: { home } })
  await made.session.send('Go')
  expect(made.diagnostics()).toEqual([])
  expect(made.logged()).toMatchObject([{ agent_type: 'kit:review' }])
})

test('hooks run side by side, and nothing waits for an async one', async () => {
  const late = prints({ systemMessage: 'Hi', hookSpecificOutput: { additionalContext: 'Late' } })
  const hooks = {
    ...on('SessionStart', '', `touch a; ${until('b')}`, `touch b; ${until('a')}`, {
      command: `${until('c')}; ${late}`,
      async: true,
    }),
    ...on('Stop', '', 'touch c'),
  }
  const { session, notes } = await hooked(hooks)
  await Promise.all([nextEvent(session, 'hook.message'), session.send('One')])
  await session.send('Two')
  expect([notes(0), notes(1)]).toEqual([[], ['Late']])
})

test.skipIf(process.platform === 'win32').each([
  ['interrupt', 'UserPromptSubmit'],
  ['interrupt', 'Stop'],
  ['close', 'SessionStart'],
])('%s ends a %s hook', async (verb, event) => {
  const { session, read, diagnostics } = await hooked(on(event, '', 'echo $$ > pid; sleep 99'))
  const sent = session.send('Go')
  await eventually(() => expect(read('pid')).toMatch(/\n/))
  await session[verb]()
  expect((await sent).status).toBe('interrupted')
  await eventually(() => expect(() => process.kill(Number(read('pid')), 0)).toThrow())
  expect(diagnostics()).toEqual([])
})

test.each([true, false])("a project's hooks run if it is trusted: %s", async trusted => {
  const settings = { hooks: on('SessionStart', '', 'echo "$CLAUDE_PROJECT_DIR"') }
  const saved = `\uFEFF${JSON.stringify(settings, null, 2).replaceAll('\n', '\r\n')}`
  const files = {
    '.taploop/settings.json': saved,
    '.claude/settings.local.json': saved.replace('echo', 'echo in'),
  }
  const { session, notes, cwd, diagnostics } = await hooked({}, undefined, { files, trusted })
  await session.send('Go')
  expect(notes()).toEqual(trusted ? [`${cwd}\n\nin ${cwd}`] : [])
  expect(diagnostics()).toMatchObject(trusted ? [] : Array(2).fill({ code: 'folder_untrusted' }))
})

test("only the keys that nothing reads are reported in a project's settings", async () => {
  const settings = { hooks: {}, disableAllHooks: true, models: {} }
  const files = { '.taploop/settings.json': JSON.stringify(settings) }
  const { session, diagnostics } = await hooked({}, undefined, { files, trusted: true })
  await session.send('Go')
  expect(diagnostics()).toMatchObject([
    { code: 'settings_ignored', message: expect.stringMatching(/settings: models in \S+$/) },
  ])
})

test('a broken settings file is named with its line', async () => {
  const more = {
    files: { '.claude/settings.json': '{\n"hooks": oops\n}' },
    options: { 'project-settings': false },
  }
  await expect(hooked({}, undefined, more)).rejects.toThrow(/settings\.json .* line 2/)
})

test('what cannot run is reported and listed, and costs nothing else', async () => {
  const { session, diagnostics } = await hooked({
    ...on('FileChanged', '', 'true'),
    ...on('PreToolUse', '(', 'true'),
    ...on('Stop', '', { type: 'prompt' }, { command: 'true', args: 'soon' }, 'true'),
  })
  await session.send('Go')
  const { hooks, skipped } = await session.call('hook.list')
  expect(hooks).toMatchObject([{ event: 'Stop', matcher: '', command: 'true' }])
  expect(skipped.map(({ reason }) => reason).join()).toMatch(
    /watches no files.*regular.*prompt.*args/,
  )
  expect(diagnostics()).toMatchObject(Array(4).fill({ code: 'hook_skipped' }))
})

test('a matcher cannot backtrack for ever', async () => {
  const nested = `${'(.*)*'.repeat(40)}!`
  const group = (matcher, at) => on('SessionStart', matcher, `echo ${at}`).SessionStart[0]
  const hooks = { SessionStart: [nested, `${nested}|up`, `(?=s)${nested}`].map(group) }
  const { session, diagnostics, notes } = await hooked(hooks)
  expect((await session.send('Go')).status).toBe('done')
  expect(notes()).toEqual(['1'])
  expect(diagnostics()).toMatchObject([{ message: expect.stringMatching(/took over/) }])
})

test('PreCompact reaches a replacement of compaction that has only watch', async () => {
  const [watchers, reasons] = [[], []]
  const own = {
    name: 'own',
    replaces: 'compaction',
    provides: [Compaction],
    apply: ({ provide, hooks }) => {
      provide(Compaction, {
        watch(watcher) {
          watchers.push(watcher)
          return () => {}
        },
      })
      hooks.beforeStep.tap('pass', async agent => {
        for (const { before } of watchers) reasons.push(await before({ trigger: 'manual', agent }))
      })
    },
  }
  const hooks = on('PreCompact', '', 'echo Wait >&2; exit 2')
  await (await hooked(hooks, undefined, { plugins: [own] })).session.send('One')
  expect(reasons).toEqual(['Wait'])
})
