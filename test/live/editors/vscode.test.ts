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

test("the first run takes a model and stores its key in no file, whatever the folder's settings say", async () => {
  steps.push('OK')
  await (await code.view('chat')).getByRole('button', { name: 'Add a model' }).click()
  await code.pick('anthropic')
  await code.answer('Its address', model.baseUrls.anthropic)
  await code.answer("The model's id", 'claude-sonnet-5-6')
  await code.answer('Your key', apiKey)
  await code.widenSideBar()
  await say('Hello', 'Hello. What shall we work on?')
  await ended('What shall we work on?')
  expect(model.requests.map(({ body }) => body.model)).toEqual(Array(2).fill('claude-sonnet-5-6'))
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
  for (const key of ['ArrowDown', 'ArrowDown', 'Shift+ArrowDown', 'Shift+ArrowDown'])
    await page.keyboard.press(key)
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
  expect(await page.locator('.customview-tree').getByText('basket.py').count()).toBe(1)
  await code.togglePane('Changes')
  expect(basket()).toBe(broken)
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

test('a reload of the window ends every process, and keeps the session, the key and queued input', async () => {
  const command = 'echo $$ >pid; echo serving; sleep 600'
  await say(
    'Serve',
    call('Bash', { command, run_in_background: true }),
    call('Bash', { command: 'make' }),
  )
  await code.allow(code.toast('sleep 600').getByRole('link', { name: 'Allow once' }))
  await code.toast('Run a command: make').waitFor()
  await say('And then this')
  await (await code.view('chat')).getByRole('list', { name: 'Queued messages' }).waitFor()
  await code.togglePane('Background Tasks')
  const tasks = await code.view('tasks')
  await tasks.getByRole('button', { name: /sleep 600/ }).click()
  await tasks.getByText('serving', { exact: true }).waitFor()
  await code.screenshots('tasks')
  const pid = readFileSync(at('pid'), 'utf8')
  expect(isAlive(pid)).toBe(true)

  const loaded = page.waitForEvent('load')
  await code.run('Developer: Reload Window')
  await loaded
  await until(() => expect(isAlive(pid)).toBe(false))
  await inChat('Found one.')
  const message = (await code.view('chat')).getByRole('textbox', { name: 'Message' })
  expect(await message.inputValue()).toBe('And then this')
  steps.push('Still here.')
  await message.press('Enter')
  await ended('Still here.')
  expect(model.refusals).toEqual([])
})
