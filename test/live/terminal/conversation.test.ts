import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { deferred, tempFolder } from '../../support/fixtures.ts'
import { call, terminal } from './tmux.ts'

const lastRequest = ({ server }) => JSON.stringify(server.requests.at(-1).body.messages)

test('a task with an approval, a rewind, and a resume by each way', async () => {
  const cwd = tempFolder({ 'cart.js': 'const total = price\n' })
  const edit = call('Edit', { file_path: 'cart.js', old_string: 'price', new_string: 'price * n' })
  const t = await terminal([edit, 'It is **fixed**.', 'Still here.', 'Hello again.'], { cwd })
  const file = () => readFileSync(join(cwd, 'cart.js'), 'utf8')
  await t.start()
  t.type('Fix @car')
  await t.sees('→ cart.js')
  t.press('Tab', 'Enter')
  await t.sees(/1 \+ const total = price \* n[\s\S]*Always allow edits/)
  expect(file()).toBe('const total = price\n')
  const window = () => t.tmux('display', '-p', '#{window_bell_flag} #{pane_title}')
  await expect.poll(window).toMatch(/^1 Answer needed · /)
  await t.answer('y')
  await t.sees(/✓ Edit cart\.js · \+1 -1[\s\S]*It is fixed\.[\s\S]*% context · \$0\./)
  expect(file()).toBe('const total = price * n\n')
  expect(window()).not.toMatch(/Answer needed|^. Taploop$/m)
  expect(t.all().match(/price \* n/g)).toHaveLength(1)
  await t.idle()
  t.press('C-d')
  await t.sees(/To go on: taploop --session \S+\nexit 0/)

  await t.start('--continue "Are you there?"')
  await t.sees(/resumed[\s\S]*› Fix @cart\.js[\s\S]*It is fixed\.[\s\S]*Still here\./)
  expect(lastRequest(t)).toContain('It is **fixed**.')
  await t.idle()
  t.enter('/rewind')
  await t.sees('Go back to before')
  t.enter('cart')
  await t.sees('What goes back?')
  t.press('Down', 'Enter')
  await expect.poll(file, { timeout: 30_000 }).toBe('const total = price\n')
  await t.idle()
  t.enter('/new')
  await t.sees('new session')
  t.enter('/exit')
  await t.sees('exit 0')

  t.enter('clear; taploop --resume')
  await t.sees(/Resume a session[\s\S]*→ Fix @cart\.js/)
  t.press('Enter')
  await t.sees('Still here.')
  t.press('Up')
  await t.sees(/─\n› \/exit/)
  expect(t.server.refusals).toEqual([])
})

test('typing during a turn queues and never answers, and Esc interrupts', async () => {
  const reply = deferred()
  const long = call('Bash', { command: 'echo "has $((6 * 7))"; sleep 600' })
  const t = await terminal([() => reply.promise, long, 'Going on.'])
  await t.start('"Make a file"')
  await t.sees('Esc interrupts')
  t.enter('Use tabs')
  await t.sees('queued › Use tabs')
  t.type('y')
  await t.sees(/^› y$/m)
  reply.resolve(call('Bash', { command: 'touch made' }))
  await t.sees(/touch made[\s\S]*press Tab to answer/)
  t.press('Enter')
  await t.sees('too early to count')
  await t.sees('Choose, or say')
  t.enter('also never make files')
  await t.sees(/› Use tabs[\s\S]*sleep 600[\s\S]*Enter confirms/)
  expect(existsSync(join(t.cwd, 'made'))).toBe(false)
  expect(lastRequest(t)).toMatch(/also never make files.*Use tabs/)

  t.enter('y')
  await t.sees('has 42')
  t.enter('And then this')
  await t.sees('queued › And then this')
  t.press('Escape')
  await t.sees(/cancelled[\s\S]*Interrupted\.[\s\S]*─\n› And then this/)
  t.paste('\tplease')
  t.press('Enter')
  await t.sees('Going on.')
  expect(lastRequest(t)).toContain('And then this\\tplease')
})

test('a narrow window without colour shows a long command whole and harmless', async () => {
  const lines = Array.from({ length: 30 }, (_, n) => `touch 文件-${n}-${'x'.repeat(40)}`)
  const command = [...lines, 'echo \x1b[2J\x1b]0;title\x07\u202e'].join('\n')
  const t = await terminal([call('Bash', { command })], {
    columns: 40,
    rows: 20,
    env: { NO_COLOR: '1' },
  })
  await t.start('"Run it"')
  await t.sees(/are above[\s\S]*Enter confirms/)
  const shown = t.all().replaceAll('\n  ↪ ', '').replaceAll('  │ ', '')
  expect(shown).toContain(`${lines.join('\n')}\necho \\u{1b}[2J\\u{1b}]0;title\\u{7}\\u{202e}`)
  expect(t.tmux('capture-pane', '-p', '-e', '-S', '-')).not.toContain('\x1b')
  await t.answer('n')
  await t.idle()
  t.tmux('resize-window', '-x', 30)
  t.type('a draft')
  await t.sees(/\n─{30}\n› a draft\n─{30}\n {2}default mode.*\n*$/)
  expect(t.screen().match(/^─+$/gm)).toHaveLength(2)
})

test('the terminal is given back after Ctrl-Z, a signal and a crash', async () => {
  const cwd = tempFolder({
    'crash.mjs': `export default { name: 'crash', apply() {
      console.log('A plugin speaks')
      process.on('SIGUSR2', () => { throw new Error('Boom') })
    } }`,
  })
  const t = await terminal([], { cwd })
  let checks = 0
  const isRestored = async () => {
    expect(t.tmux('display', '-p', '#{cursor_flag} #{wrap_flag}')).toBe('1 1\n')
    t.enter(`echo "check ${++checks}:" $(stty -a | grep -Eo -- '-?icanon')`)
    await t.sees(`check ${checks}: icanon`)
  }
  await t.start()
  t.type('a draft')
  t.press('C-z')
  await t.sees('Stopped')
  await isRestored()
  t.enter('clear; fg; echo "exit $?"')
  await t.sees('› a draft')
  process.kill(t.pid(), 'SIGTERM')
  await t.sees('exit 143')
  await isRestored()

  await t.start('--plugin crash.mjs')
  await t.sees('A plugin speaks')
  process.kill(t.pid(), 'SIGUSR2')
  await t.sees(/Error: Boom[\s\S]*exit 1/)
  await isRestored()
})

test('it asks about trust before it starts, and for a model if there is none', async () => {
  const cwd = tempFolder({ '.claude/settings.json': '{"permissions":{"allow":["Bash(touch a)"]}}' })
  const t = await terminal([call('Bash', { command: 'touch a' }), 'Made.'], { cwd })
  t.enter('taploop "Make a"; echo "exit $?"')
  await t.sees('Trust this folder?')
  t.enter('y')
  await t.sees(/✓ Bash touch a[\s\S]*Made\./)
  t.press('C-d')
  await t.sees('exit 0')
  t.enter('rm "$TAPLOOP_HOME/settings.json"; taploop')
  await t.sees('needs a model')
})
