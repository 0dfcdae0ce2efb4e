import { visibleWidth } from '@earendil-works/pi-tui'
import fc from 'fast-check'
import { Ui } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { viewRows } from '../../../clients/cli/terminal/views.ts'
import demo from '../../support/ui-plugin.ts'
import { chatting } from './chat.ts'

const [up, down, esc, ctrlC] = ['\x1b[A', '\x1b[B', '\x1b', '\x03']
const branches = Array.from({ length: 200 }, (_, at) => `branch-${at + 1}x`)
const one = { message: 'Which?', options: branches }
const many = { ...one, multiple: true }

/** A chat, and a plugin's Ui to call outside any turn. */
async function withUi() {
  let ui
  const apply = ({ use }) => {
    ui = use(Ui)
  }
  const t = await chatting([], { plugins: [{ name: 'asker', needs: [Ui], apply }] })
  const press = keys => keys.map(key => (key[0] === esc ? t.terminal.press(key) : t.type(key)))
  return { ...t, ui, press }
}

test.each([
  ['confirm', 'Sure?', ['\r1\r\x15y\r'], true],
  ['confirm', 'Sure?', ['maybe\r\x15no\r'], false],
  ['confirm', 'Sure?', ['y', esc], false],
  ['confirm', 'Sure?', ['y', ctrlC], false],
  ['select', one, ['\r201\r\x15150\r'], 'branch-150x'],
  ['select', one, [up, up, '\r'], 'branch-199x'],
  ['select', one, ['77x\r', down, down, '\r'], 'branch-177x'],
  ['select', one, ['branch-9x\r'], 'branch-9x'],
  ['select', { message: 'Node?', options: ['20', '22'] }, ['22\r'], '22'],
  ['select', one, ['nothing', down, '\r', esc], undefined],
  ['select', many, [down, ' ', down, ' 150x', down, '\r'], [0, 1, 149].map(at => branches[at])],
  ['select', many, ['\r0 1\r\x150\r'], []],
  ['input', { message: 'Name?', initial: 'a' }, [' 1\n  b\\\rc \r'], 'a 1\n  b\nc '],
  ['input', { message: 'Name?', initial: 'a\tb\r\n' }, ['\r'], 'a\tb\r\n'],
  ['input', { message: 'Name?', initial: 'a' }, ['\x15\r'], ''],
  ['input', 'Name?', ['half', esc], undefined],
])('%s outside a turn takes keys (%#)', async (kind, request, keys, value) => {
  const t = await withUi()
  const given = t.ui[kind](request)
  await t.sees(/asker asks[\s\S]*Enter confirms/)
  t.press(keys)
  expect(await given).toEqual(value)
  await t.sees(keys[0] === 'half' ? /› half[\s\S]*default mode/ : 'Ask for anything')
})

test.each([
  ['confirm', 'Sure?', 'y\r'],
  ['select', one, '1\r'],
  ['input', { message: 'Name?', initial: 'a' }, 'secret\r\r'],
])('keys that were typed ahead do not answer %s', async (kind, request, typed) => {
  const t = await withUi()
  t.terminal.reports = false
  void t.ui[kind](request)
  await expect.poll(() => t.terminal.written, { timeout: 30_000 }).toContain('\x1b[6n')
  t.type(typed)
  t.terminal.report()
  await t.sees('too early to count')
  expect(await t.session.call('ui.list')).toHaveLength(1)
  expect(t.model.requests).toEqual([])
})

test("a sub-agent's request is answered, and its next is withdrawn by an interrupt", async () => {
  const agent = call('Agent', { description: 'Look', prompt: 'Look around' })
  const asks = ['First?', 'Second?'].map(message => call('Confirm', { message }))
  const t = await chatting([agent, ...asks], { plugins: [demo] })
  t.type('Go\r')
  await t.sees(/demo asks[\s\S]*First\?[\s\S]*Enter confirms/)
  t.type('y\r')
  await t.sees(/Second\?[\s\S]*Enter confirms/)
  expect(JSON.stringify(t.model.requests.at(-1).messages)).toContain('Confirmed: true')
  t.terminal.press(ctrlC)
  await t.sees('Ask for anything')
  expect(await t.session.call('ui.list')).toEqual([])
})

test('a long list shows the part around the choice, and a field its placeholder', async () => {
  const t = await withUi()
  void t.ui.select(one)
  void t.ui.input({ message: 'Name?', placeholder: 'Such as web' })
  await t.sees(/1 other waiting[\s\S]*1–10 of 200[\s\S]*Enter confirms/)
  t.type('150')
  await t.sees(/→ 150 {2}branch-150x[\s\S]*145–154 of 200/)
  t.type('\r')
  await t.sees('› Such as web')
})

test("a plugin's words carry its name, and cannot drive the terminal", async () => {
  const t = await withUi()
  t.ui.status('Busy\x1b[2J')
  t.ui.notify({ message: 'Interrupted.\x1b[2J', level: 'warning' })
  await t.printed('! asker: Interrupted.\\u{1b}[2J')
  void t.ui.confirm({ message: 'Sure?', detail: 'rm a\u200b' })
  await t.sees(/│ rm a\\u\{200b\}[\s\S]*asker: Busy\\u\{1b\}\[2J$/)
  t.ui.status()
  expect(t.view()).not.toContain('Busy')
})

test("a tool's view stands for its text, unless the call failed", async () => {
  const diffOf = path => `--- a/${path}\n+++ b/${path}\n@@ -1 +1 @@\n-old\n+new\n`
  const rows = Array.from({ length: 30 }, (_, at) => [`row${at}`])
  const t = await chatting(
    [
      call('Show', { view: { type: 'markdown', text: '**All** well', summary: 'green' } }),
      call('Show', { view: { type: 'diff', diff: diffOf('x') + diffOf('y') } }),
      call('Show', { status: 'error', view: { type: 'text', text: 'Partly' } }),
      call('Plain', { details: { ticket: 7 } }),
      call('Show', { view: { type: 'table', columns: [], rows } }),
      'Done.',
    ],
    { plugins: [demo] },
  )
  t.type('Go\r')
  await t.printed('Done.')
  await t.printed(/✓ Report weekly · green\s+All well/)
  await t.printed(/✓ Report weekly · \+2 -2\s+x\s+1 - old\s+1 \+ new\s+y\s+1 - old/)
  await t.printed(/✗ Report weekly\s+Raw text\s+Partly/)
  await t.printed(/✓ Plain .*\s+Raw text\s+ticket {2}7/)
  await t.printed(/row19\s+… 10 more lines/)
  t.terminal.press('\x0f')
  await t.printed('row29')
})

test('a table fits any window, and loses no character', () => {
  const words = fc.array(fc.constantFrom('x', 'xxxxxxx', ' ', '宽', '\n', '\x1b['), {
    maxLength: 20,
  })
  const cell = fc.oneof(
    words.map(all => all.join('')),
    fc.constantFrom(null, 12, true),
  )
  const rows = fc.array(fc.array(cell, { maxLength: 6 }), { maxLength: 5 })
  const count = value => JSON.stringify(value).match(/[x宽]/g)?.length
  fc.assert(
    fc.property(rows, fc.integer({ min: 10, max: 120 }), (rows, width) => {
      const drawn = viewRows({ type: 'table', columns: ['A', 'B'], rows }, width)
      for (const row of drawn) expect(visibleWidth(row)).toBeLessThanOrEqual(width)
      expect(drawn.join('')).not.toMatch(/\p{Cc}/u)
      expect(count(drawn)).toBe(count(rows))
    }),
    { seed: 1, numRuns: 100 },
  )
})
