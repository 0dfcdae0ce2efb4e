// One window goes through these tests in order, since starting VS Code takes most of the time.
import { spawnSync } from 'node:child_process'
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { call, scriptedServer } from 'taploop/testing'
import { afterAll, beforeAll, beforeEach, expect, test, vi } from 'vitest'
import { isAlive } from '../../support/alive.ts'
import { launchBrowser } from '../../support/browser.ts'
import { installCodeServer, packExtension, startCodeServer } from './code-server.ts'
import { timeout, until, workbench } from './workbench.ts'

const apiKey = 'dummy-key-4711'
const sonnet = 'claude-sonnet-5-6'
const adapter = `import { modelAdapter } from 'taploop/plugins'
export default modelAdapter({
  provider: 'acme',
  connect: ({ apiKey }) => async ({ onDelta }) => {
    const text = \`Acme has \${apiKey}.\`
    onDelta?.({ type: 'text', text })
    return { role: 'assistant', content: [{ type: 'text', text }], stop: 'end' }
  },
})
`
const pixel =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='
const broken = `def total(prices, discount=0):
    """The price of a basket, less a discount in per cent."""
    subtotal = sum(prices)
    return subtotal - discount


def average(prices):
    return total(prices) / len(prices)
`
const fix = { old_string: 'subtotal - discount', new_string: 'subtotal * (1 - discount / 100)' }
const fixed = broken.replace(fix.old_string, fix.new_string)
const edit = () => call('Edit', { file_path: 'basket.py', ...fix })
const mcpServer = resolve('node_modules/@modelcontextprotocol/server-filesystem/dist/index.js')

const folder = realpathSync(mkdtempSync(join(tmpdir(), 'taploop-vscode-')))
const at = name => join(folder, 'shop', name)
const basket = () => readFileSync(at('basket.py'), 'utf8')
const steps = []
let model
let server
let browser
let page
let code

/** Sends a message, to which the model gives these replies. */
async function say(text, ...replies) {
  steps.push(...replies)
  await code.say(text)
}
const inChat = async text => (await code.view('chat')).getByText(text).last().waitFor()
const lastRequest = () => JSON.stringify(model.requests.at(-1).body.messages)
/** Waits for the turn's last words, and then for its end. */
async function ended(text) {
  await inChat(text)
  await (await code.view('chat')).getByRole('button', { name: 'Send' }).waitFor()
}
const messageBox = async () => (await code.view('chat')).getByRole('textbox', { name: 'Message' })
const chips = async () => (await code.view('chat')).getByRole('list', { name: 'Context' })
const press = async (...keys) => {
  for (const key of keys) await page.keyboard.press(key)
}
async function reloadWindow() {
  const loaded = page.waitForEvent('load')
  await code.run('Developer: Reload Window')
  await loaded
}
async function newSession(old) {
  await code.run('Taploop: New Session')
  const chat = await code.view('chat')
  await chat.getByRole('log').getByText(old).waitFor({ state: 'hidden' })
  await chat.locator('textarea:focus').waitFor()
}

beforeAll(async () => {
  const files = {
    'shop/basket.py': broken,
    'shop/notes.txt': 'saved\n',
    'shop/.mcp.json': JSON.stringify({
      mcpServers: { fs: { command: 'node', args: [mcpServer, '.'] } },
    }),
    'shop/.vscode/settings.json': JSON.stringify({
      'taploop.models': [{ provider: 'anthropic', model: 'planted' }],
      'taploop.previewEdits': false,
    }),
    'home/.taploop/plugins/release.ts': readFileSync('test/support/release-plugin.ts', 'utf8'),
    'home/.taploop/plugins/acme.ts': adapter,
    'home/.taploop/settings.json': JSON.stringify({
      'permission-shell': { analysis: false },
      permissions: { allow: ['mcp__fs'] },
    }),
  }
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), text)
  }
  model = await scriptedServer(() => steps.shift(), { apiKey })
  const [vsix] = await Promise.all([packExtension(folder), installCodeServer()])
  server = await startCodeServer(folder, vsix)
  browser = await launchBrowser()
  page = await browser.newPage({ viewport: { width: 1400, height: 860 } })
  page.setDefaultTimeout(timeout)
  code = workbench(page)
  await page.request.post(`${server.url}/login`, { form: { password: server.password } })
  await page.goto(`${server.url}/?folder=${at('')}`)
  await page.locator('.activitybar').getByRole('tab', { name: 'Taploop' }).click()
}, 600_000)

beforeEach(({ onTestFailed }) =>
  onTestFailed(() => page.screenshot({ path: '.cache/vscode-failure.png' })),
)

afterAll(async () => {
  await Promise.all([browser?.close(), server?.stop(), model?.close()])
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 })
})

vi.setConfig({ testTimeout: 3 * timeout })

test('the first run keeps its fields after a wrong key', async () => {
  steps.push('OK')
  await (await code.view('chat')).getByRole('button', { name: 'Add a model' }).click()
  await code.pick('anthropic')
  await code.answer('Its address', model.baseUrls.anthropic)
  await code.answer("The model's id", 'claude-sonnet-5-6')
  await code.answer('Your key', 'wrong-key')
  await code.asked('Nothing was saved')
  await code.screenshots('wrong-key')
  await page.locator('.quick-input-widget').getByRole('button', { name: /^Back/ }).click()
  expect(await code.asked("The model's id")).toBe('claude-sonnet-5-6')
  await page.keyboard.press('Enter')
  await code.answer('Your key', apiKey)
  await (await messageBox()).waitFor()
})

// VS Code stores no size until something is resized, and until then shares the height by weight.
test('the chat keeps its height through a reload', async () => {
  const others = ['Changes', 'Todos']
  const taken = async () => {
    const panes = page.locator('.sidebar .pane.expanded').filter({ hasNotText: 'Chat' })
    await panes.nth(1).waitFor()
    return panes.evaluateAll(all => all.map(pane => pane.offsetHeight))
  }
  for (const name of others) await code.togglePane(name)
  await code.view('todos')
  const before = await taken()
  await reloadWindow()
  await (await messageBox()).waitFor()
  expect(await taken()).toEqual(before)
  for (const name of others) await code.togglePane(name)
})

test("the stored key works, lies in no file, and the folder's settings add no model", async () => {
  await say('Hello', 'Hello. What shall we work on?')
  await ended('What shall we work on?')
  await code.screenshots('narrow')
  await code.widenSideBar()
  expect(new Set(model.requests.map(({ body }) => body.model))).toEqual(new Set([sonnet]))
  expect(model.refusals.splice(0).length).toBeLessThan(2)
  expect(spawnSync('grep', ['-r', apiKey, server.home, server.data, at('')]).status).toBe(1)
})

test("Restricted Mode asks for every command, and the folder's server starts only with trust", async () => {
  await say('Look around', call('Bash', { command: 'ls' }), 'I will not look.')
  await code.toast('Run a command: ls').getByRole('link', { name: 'Redirect' }).click()
  await code.answer('What should Taploop do instead?', 'Do not look')
  await ended('I will not look.')
  expect(lastRequest()).toContain('Do not look')
  expect(String(model.requests.at(-1).raw)).not.toContain('mcp__fs')

  const restricted = page.locator('.pane-header').getByText('Restricted Mode')
  await restricted.waitFor()
  await code.run('Workspaces: Manage Workspace Trust')
  await page
    .getByRole('button', { name: /^Trust/ })
    .first()
    .click()
  await restricted.waitFor({ state: 'hidden' })
  await page
    .locator('.monaco-modal-editor-block')
    .getByRole('button', { name: /^Close/ })
    .click()
  await say('List it', call('mcp__fs__list_directory', { path: '.' }), 'Listed.')
  await ended('Listed.')
  expect(lastRequest()).toContain('[FILE] basket.py')
})

test('a notification drops no part of a command, and makes no link of one', async () => {
  const command = "make $(uname) '[Docs]$(a)(command:taploop.addModel)'"
  await say('Build', call('Bash', { command }), 'Not built.')
  const toast = code.toast('(uname)')
  await toast.waitFor()
  const links = await toast.getByRole('link').allTextContents()
  expect(links).toEqual(['Reject', 'Redirect…', 'Review to allow'])
  await toast.getByRole('link', { name: 'Redirect' }).click()
  await code.answer('What should Taploop do instead?', 'Do not build')
  await ended('Not built.')
})

test('a task: the selection, a search, a diff before approval, and the edit', async () => {
  await newSession('Listed.')
  await code.open('basket.py')
  await press('ArrowDown', 'ArrowDown', 'Shift+ArrowDown', 'Shift+ArrowDown')
  await inChat('basket.py:3-4')
  const todos = [{ id: '1', content: 'Take the discount in per cent', status: 'in_progress' }]
  await say(
    'Why is the discount wrong?',
    call('TodoWrite', { todos }),
    call('Grep', { pattern: 'def total' }),
    { text: '`total` subtracts the discount as an **amount**, not in per cent.', ...edit() },
    'The discount is now in per cent.',
  )
  await code.diff('modified').getByText('100').waitFor()
  await inChat('Approval needed')
  expect(basket()).toBe(broken)
  expect(lastRequest()).toMatch(/3\\t {4}subtotal = sum.*tool_result.*basket\.py/)
  expect(await code.toast('Edit basket.py').getByRole('link').allTextContents()).toEqual([
    'Allow once',
    'Always allow',
    'Reject',
    'Redirect…',
    'Review',
  ])
  await code.screenshots('approval')

  await code.allow(code.editorAction('Allow Once'))
  await ended('now in per cent')
  expect(basket()).toBe(fixed)
  for (const gone of [code.toast('Edit basket.py'), code.tab('proposed')])
    await gone.waitFor({ state: 'hidden' })
  expect(await (await chips()).count()).toBe(0)
})

test('a revert spares what the person has changed, and otherwise takes one click', async () => {
  await code.togglePane('Changes')
  await page.locator('.customview-tree').getByText('basket.py', { exact: true }).click()
  await code.tab('changed by Taploop').waitFor()
  await code.diff('modified').getByText('100').waitFor()

  writeFileSync(at('basket.py'), `${fixed}# mine\n`)
  await code.editorAction('Revert This Change').click()
  await code.toast('was not reverted').waitFor()
  await code.screenshots('conflict')
  expect(basket()).toBe(`${fixed}# mine\n`)
  await code.toast('was not reverted').getByRole('button', { name: 'Compare' }).click()
  await code.diff('modified').getByText('mine').waitFor()

  writeFileSync(at('basket.py'), fixed)
  await (await code.view('chat')).getByRole('button', { name: 'Revert basket.py' }).dblclick()
  await page.locator('.customview-tree').getByText('reverted').waitFor()
  expect(
    await page.locator('.customview-tree').getByText('basket.py', { exact: true }).count(),
  ).toBe(1)
  await code.togglePane('Changes')
  expect(basket()).toBe(broken)
})

test('a selection that is sent during a turn is what it was, and a removed one stays away', async () => {
  await say('Wait', call('Bash', { command: 'make' }), 'That is the average.')
  await code.toast('Run a command: make').waitFor()
  await code.open('basket.py')
  await press('Control+End', 'Shift+ArrowUp', 'Shift+ArrowUp')
  await (await chips()).getByText('basket.py:7-8').waitFor()
  await say('And this?')
  await (await code.view('chat')).getByRole('list', { name: 'Queued messages' }).waitFor()
  writeFileSync(at('basket.py'), `${'# moved\n'.repeat(8)}${broken}`)
  await page.locator('.view-lines').getByText('moved').first().waitFor()
  await code.toast('Run a command: make').getByRole('link', { name: 'Redirect' }).click()
  await code.answer('What should Taploop do instead?', 'Go on')
  await ended('That is the average.')
  expect(lastRequest()).toMatch(/7\\tdef average\(prices\):\\n8\\t {4}return total/)

  await code.open('basket.py')
  await press('Control+End', 'Shift+ArrowUp')
  await (await chips()).getByRole('button', { name: 'Remove basket.py:16' }).click()
  writeFileSync(at('basket.py'), broken)
  await page.locator('.view-lines').getByText('moved').first().waitFor({ state: 'hidden' })
  for (const name of ['notes.txt', 'basket.py']) await code.open(name)
  await say('Nothing more', 'Good.')
  await ended('Good.')
  expect(lastRequest()).not.toMatch(/Nothing more.*basket/)
  await code.run('Taploop: Ask Taploop')
  await (await chips()).getByRole('button', { name: 'Remove basket.py:8' }).click()
})

test('unsaved edits are read, and neither overwritten nor saved', async () => {
  await code.open('notes.txt')
  await page.keyboard.type('typed ')
  await code.tab('notes.txt').and(page.locator('.dirty')).waitFor()
  const file_path = 'notes.txt'
  await say(
    'Notes?',
    call('Read', { file_path }),
    call('Write', { file_path, content: '' }),
    'Save it.',
  )
  await ended('Save it.')
  expect(lastRequest()).toMatch(/typed saved.*has unsaved edits/)
  expect(readFileSync(at(file_path), 'utf8')).toBe('saved\n')
  await code.run('File: Revert File')
})

test('a request stays with its session, through a switch and a reload of the view', async () => {
  await say('Fix it again', edit(), 'Fixed again.')
  await code.toast('Edit basket.py').waitFor()
  const words = async () => (await code.view('chat')).getByLabel('Or say what to do instead')
  await (await words()).fill('Compare @bask')
  await newSession('Fix it again')
  const chat = await code.view('chat')
  for (const gone of [
    code.toast('Edit basket.py'),
    code.tab('proposed'),
    chat.getByText('Approval needed'),
  ])
    await gone.waitFor({ state: 'hidden' })
  await page.locator('.statusbar').getByText('1 waiting for you').click()
  await code.pick('Why is the discount wrong?')
  await code.toast('Edit basket.py').waitFor()

  await inChat('Approval needed')
  // So that only the new page is found.
  await chat.evaluate(body => body.removeAttribute('data-panel'))
  await code.run('Developer: Reload Webviews')
  expect(await (await words()).inputValue()).toBe('Compare @bask')
  const reloaded = await code.view('chat')
  await reloaded.getByRole('button', { name: 'Always' }).click()
  await ended('Fixed again.')

  // The words that were not sent are in the input now.
  await reloaded.locator('textarea').press('End')
  await reloaded.getByRole('option', { name: 'basket.py' }).waitFor()
  await reloaded.locator('textarea').clear()
  await reloaded.getByRole('button', { name: /^Mode:/ }).click()
  await reloaded.getByRole('menuitem', { name: 'Grants' }).click()
  await reloaded.getByRole('button', { name: /^Revoke edits/ }).waitFor()
  await reloaded.getByRole('button', { name: 'Close grants' }).click()
  await code.toast('Edit basket.py').waitFor({ state: 'hidden' })
  expect(basket()).toBe(fixed)
})

test("a plugin's request is noticed while the chat is hidden, and its tool has a table", async () => {
  await say('Stages?', call('ListStages', { service: 'shop' }), 'There are two.')
  await ended('There are two.')
  await say('/release ')
  let chat = await code.view('chat')
  await chat.getByRole('radio', { name: 'production' }).waitFor()
  const reminder = code.toast('release asks: Which stage?')
  expect(await reminder.count()).toBe(0)
  await code.run('View: Show Explorer')
  await reminder.waitFor()
  await code.screenshots('reminder')
  await reminder.getByRole('link', { name: 'Answer in the chat' }).click()
  await reminder.waitFor({ state: 'hidden' })

  await chat.evaluate(body => body.removeAttribute('data-panel'))
  await code.run('Developer: Reload Webviews')
  chat = await code.view('chat')
  await chat.getByRole('list', { name: 'Status' }).getByText('Preparing a release').waitFor()
  await chat.getByRole('button', { name: 'Stages of shop 2 stages' }).waitFor()
  await chat.getByRole('row', { name: 'staging 2' }).waitFor()
  await chat.getByRole('radio', { name: 'production' }).click()
  await code.allow(chat.getByRole('button', { name: 'Answer', exact: true }))
  await chat.getByRole('button', { name: 'Yes', disabled: false }).waitFor()
  await code.screenshots('release')
  await code.allow(chat.getByRole('button', { name: 'Yes' }))
  await ended('Done: production.')
  await inChat('release: The release is out.')
  await chat.getByRole('list', { name: 'Status' }).getByText('Released to production').waitFor()
})

test('the chat completes a path, shows an image, and revokes a grant', async () => {
  const [chat, message] = [await code.view('chat'), await messageBox()]
  await message.pressSequentially('See @not')
  await chat.getByRole('option', { name: 'notes.txt' }).click()
  const buffer = Buffer.from(pixel, 'base64')
  await chat
    .locator('input[type=file]')
    .setInputFiles({ name: 'dot.png', mimeType: 'image/png', buffer })
  await (await chips()).getByText('dot.png').waitFor()
  await code.screenshots('image')
  steps.push(call('Bash', { command: 'make dot' }), 'A dot.')
  await message.press('Enter')
  await code.allow(code.toast('make dot').getByRole('link', { name: 'Always allow' }))
  await ended('A dot.')
  expect(lastRequest()).toMatch(/See @notes\.txt.*image\/png.*1\\tsaved/)
  const image = chat.getByRole('log').locator('img')
  await until(async () => expect(await image.evaluate(it => it.naturalWidth)).toBe(1))

  await chat.getByRole('button', { name: /^Mode:/ }).click()
  await chat.getByRole('menuitem').click()
  const revoke = chat.getByRole('button', { name: /^Revoke .*make dot/ })
  await revoke.waitFor()
  await code.screenshots('grants')
  await revoke.click()
  await revoke.waitFor({ state: 'hidden' })
  await chat.getByRole('button', { name: 'Close grants' }).click()
})

test('the marketplace installs a plugin, which the running session loads', async () => {
  await code.run('Taploop: Marketplace')
  const market = await code.view('marketplace')
  await market.getByRole('button', { name: 'Install audit-log' }).click()
  await market.getByRole('button', { name: 'Install', exact: true }).click()
  await market.getByRole('button', { name: 'Remove audit-log' }).waitFor()
  await code.screenshots('marketplace')
  await say('Search', call('Glob', { pattern: '*.py' }), 'Found one.')
  await ended('Found one.')
  expect(existsSync(join(server.home, '.taploop/audit'))).toBe(true)
})

test('models come and go while a command runs in the background', async () => {
  const command = 'echo $$ >pid; echo serving; sleep 600'
  await say('Serve', call('Bash', { command, run_in_background: true }), 'It serves.')
  await code.allow(code.toast('sleep 600').getByRole('link', { name: 'Allow once' }))
  await ended('It serves.')
  const chat = await code.view('chat')
  const shows = id => chat.getByRole('button', { name: `Model: ${id}` }).waitFor()

  steps.push('OK')
  await code.run('Taploop: Add a Model')
  await code.pick('anthropic')
  await code.answer('Its address', model.baseUrls.anthropic)
  await code.answer("The model's id", 'second')
  await code.answer('Your key', '')
  await shows('second')
  await say('Who?', 'The second.')
  await ended('The second.')
  expect(model.requests.at(-1).body.model).toBe('second')

  await code.run('Taploop: Switch Model')
  await code.row(/second.*current/).waitFor()
  await code.screenshots('models')
  await code.pick(sonnet)
  await shows(sonnet)
  await code.run('Taploop: Remove a Model')
  await code.pick('second')
  await until(async () => {
    await chat.getByRole('button', { name: /^Model/ }).click()
    await chat.getByRole('menuitemradio', { checked: true }).waitFor({ timeout: 5000 })
    const listed = await chat.getByRole('menuitemradio').count()
    await press('Escape')
    expect(listed).toBe(1)
  })
  await say('And now?', 'The first.')
  await ended('The first.')
  expect(model.requests.at(-1).body.model).toBe(sonnet)
  expect(await chat.getByText('no longer configured').count()).toBe(0)
  expect(isAlive(readFileSync(at('pid'), 'utf8'))).toBe(true)
})

test('a reload of the window ends every process, and keeps the session, the key and every word', async () => {
  await say('Build it', call('Bash', { command: 'make' }))
  await code.toast('Run a command: make').waitFor()
  for (const text of ['Q1', 'Q2']) {
    await say(text)
    const queue = (await code.view('chat')).getByRole('list', { name: 'Queued messages' })
    await queue.getByText(text).waitFor()
  }
  await (await messageBox()).fill('Half a')
  await (await code.view('chat')).getByRole('textbox', { name: /what to do/ }).fill('Use ninja')
  await code.togglePane('Background Tasks')
  const tasks = await code.view('tasks')
  await tasks.getByRole('button', { name: /sleep 600/ }).click()
  await tasks.getByText('serving', { exact: true }).waitFor()
  await code.screenshots('tasks')
  await code.togglePane('Background Tasks')
  const pid = readFileSync(at('pid'), 'utf8')

  // What was handed back at the first reload comes back once, not again at the second.
  for (const _ of [1, 2]) {
    await reloadWindow()
    await until(() => expect(isAlive(pid)).toBe(false))
    await inChat('The first.')
    await until(async () => {
      const words = (await (await messageBox()).inputValue()).split('\n\n')
      expect(words.filter(each => each !== 'Use ninja')).toEqual(['Q1', 'Q2', 'Half a'])
      expect(words).toHaveLength(4)
    })
  }
  await inChat('1 file reverted')
  await code.screenshots('reloaded')
  expect(await (await chips()).count()).toBe(0)
  steps.push('Still here.')
  await (await messageBox()).press('Enter')
  await ended('Still here.')
  expect(model.refusals).toEqual([])

  await (await code.view('chat')).getByRole('button', { name: 'Revert basket.py' }).click()
  await until(() => expect(basket()).toBe(broken))
})

test('an installed adapter is offered, checked and used', async () => {
  await code.run('Taploop: Add a Model')
  await code.pick('acme')
  await code.answer('Its address', '')
  await code.answer("The model's id", 'rocket')
  await code.answer('Your key', 'acme-key')
  await (await code.view('chat')).getByRole('button', { name: 'Model: rocket' }).waitFor()
  await say('Who?')
  await ended('Acme has acme-key.')
})
