import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { connect } from 'taploop/client'
import { fileStore } from 'taploop/plugins'
import { batch, call } from 'taploop/testing'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { launchBrowser, testPage } from '../../support/browser.ts'
import { deferred, tempFolder } from '../../support/fixtures.ts'
import { badNetwork } from '../../support/proxy.ts'
import { button, logIn, overflowing, phone, say, screenshots, tooSmall, wide } from './web-page.ts'
import { providerKey, site } from './web-site.ts'

let browser
beforeAll(async () => {
  browser = await launchBrowser()
})
afterAll(() => browser?.close())

test('a user logs in, has a file changed, and gets over a reload and a dropped connection', async () => {
  const source = 'export function total(prices) {\n  return prices.reduce((a, b) => a + b)\n}\n'
  const todos = [
    { id: '1', content: 'Find why an empty cart throws', status: 'completed' },
    { id: '2', content: 'Start the sum at zero', status: 'in_progress' },
  ]
  const edit = { file_path: 'cart.js', old_string: 'a + b)', new_string: 'a + b, 0)' }
  const [asked, reply] = [deferred(), deferred()]
  const it = await site(
    'serve',
    [
      batch(call('Read', { file_path: 'cart.js' }), call('TodoWrite', { todos })),
      { ...call('Edit', edit), text: '`reduce` has no starting value, so it throws on `[]`.' },
      () => {
        asked.resolve()
        return reply.promise
      },
    ],
    { 'cart.js': source },
  )
  const hostile = `<script>window.ran = 1</script> <img src="/a.png" onerror="window.ran = 1">
![b](${it.model.url}/b.png) ![c](/c.png) [d](javascript:window.ran=1) ${'w'.repeat(200)} The end.`
  const network = await badNetwork(it.url)
  const { page, problems } = await testPage(browser, { viewport: wide })
  const requested = []
  page.on('request', request => requested.push(request.url()))

  await logIn(page, network.url, 'wrong')
  await page.getByRole('alert').getByText('unknown, used or revoked').waitFor()
  await screenshots(page, 'login')
  await logIn(page, network.url, it.acme.key)
  await say(page, 'An empty cart crashes the checkout')
  await button(page, 'Allow once').waitFor()

  await page.reload()
  await page.getByRole('button', { name: 'Allow once', disabled: false }).waitFor()
  expect(await page.locator('.tl-waiting .tl-diff').textContent()).toContain('a + b, 0)')
  await page.getByText('Start the sum at zero').first().waitFor()
  await page.getByRole('heading', { name: 'An empty cart crashes the checkout' }).waitFor()
  await screenshots(page, 'approval')
  await page.locator('textarea:focus').waitFor()
  const focused = () => page.evaluate(() => document.activeElement.textContent)
  while ((await focused()) !== 'Allow once') await page.keyboard.press('Shift+Tab')
  await page.keyboard.press('Enter')
  await asked.promise
  expect(readFileSync(join(it.root, 'cart.js'), 'utf8')).toContain('a + b, 0)')

  const restore = network.outage()
  await page.getByText('Reconnecting…').waitFor()
  reply.resolve(hostile)
  await it.prints(/"method":"send"/)
  restore()
  const log = page.getByRole('log')
  await log.getByText('The end.').waitFor()
  const shown = await log.textContent()
  for (const text of ['crashes the checkout', 'starting value', '<script>window.ran', 'The end.'])
    expect(shown.split(text), text).toHaveLength(2)
  expect(await log.locator('script, img, a[href^=javascript]').count()).toBe(0)
  expect(await page.evaluate(() => window.ran)).toBeUndefined()
  expect(requested.filter(url => url !== `${network.url}/` && !url.includes('/web/'))).toEqual([])
  expect(problems.filter(text => !/401|net::ERR_|WebSocket connection/.test(text))).toEqual([])

  await page.setViewportSize(phone)
  expect(await overflowing(page)).toBe(0)
  await screenshots(page, 'reply')
  await button(page, 'Menu').press('Enter')
  await screenshots(page, 'menu')
  await button(page, 'New conversation').press('Enter')
  await page.getByRole('heading', { name: 'New conversation' }).waitFor()
  // Not by key: the new conversation takes the focus once it has loaded, and would get the key.
  await button(page, 'Menu').click()
  await page.getByRole('link', { name: /An empty cart/ }).press('Enter')
  await log.getByText('The end.').waitFor()

  const kept = () => JSON.stringify([localStorage, sessionStorage, document.cookie, location.href])
  expect([await page.evaluate(kept), requested, it.printed].join()).not.toMatch(/tl[a-z]_\w{16}/)
  await it.tenants.removeKey(it.acme.id)
  await page.getByRole('heading', { name: 'Log in' }).waitFor()
  expect(await page.content()).not.toContain('cart')
})

test('a user finds, renames and deletes conversations, and sees which one waits', async () => {
  const [asked, reply] = [deferred(), deferred()]
  const it = await site('serve', [
    'Noted.',
    () => {
      asked.resolve()
      return reply.promise
    },
    'Done.',
  ])
  const { page, problems } = await testPage(browser, { viewport: wide })
  page.on('dialog', dialog => dialog.accept())
  const heading = name => page.getByRole('heading', { name }).waitFor()
  const rows = () => page.locator('nav li bdi').allTextContents()
  const start = () => page.getByRole('navigation').getByText('New conversation').click()

  await logIn(page, it.url, it.acme.key)
  await say(page, 'Plan the café menu')
  await heading('Plan the café menu')
  const first = page.url()
  await start()
  await heading('New conversation')
  const second = page.url()
  expect(await rows()).toEqual(['Plan the café menu'])
  await page.getByRole('link', { name: /café/ }).click()
  await heading('Plan the café menu')
  await start()
  await page.waitForURL(second)

  await say(page, 'Write the notes')
  await asked.promise
  await page.getByRole('link', { name: /café/ }).click()
  await page.getByRole('log').getByText('Noted.').waitFor()
  await page.evaluate(() => Object.defineProperty(document, 'hidden', { value: true }))
  reply.resolve(call('Write', { file_path: 'notes.md', content: 'x' }))
  await page.getByRole('link', { name: 'Write the notes Needs your answer' }).waitFor()
  expect(await page.title()).toBe('(1) Plan the café menu · Taploop')

  await button(page, 'Rename').click()
  await page.getByLabel('Title', { exact: true }).fill(' ')
  await page.keyboard.press('Enter')
  await page.getByRole('alert').getByText('1 to 100 characters').waitFor()
  await page.getByLabel('Title', { exact: true }).fill('<b>Café</b> prices')
  await screenshots(page, 'rename')
  await page.keyboard.press('Enter')
  await heading('<b>Café</b> prices')
  const stored = await fileStore(join(it.home, 'tenants/acme')).list()
  expect(stored.map(({ title }) => title)).toEqual(['<b>Café</b> prices', 'Write the notes'])
  const search = page.getByRole('searchbox')
  await search.fill('PRICES cafe')
  await expect.poll(rows).toEqual(['<b>Café</b> prices'])
  await search.fill('tea')
  await page.getByText('No title matches.').waitFor()
  await search.fill('')

  const thumb = (await testPage(browser, { viewport: phone, hasTouch: true })).page
  await logIn(thumb, second, it.acme.key)
  await thumb.getByRole('button', { name: 'Allow once', disabled: false }).waitFor()
  await thumb.getByLabel('Message', { exact: true }).fill('And a list')
  await screenshots(thumb, 'touch')
  expect([await tooSmall(thumb), await overflowing(thumb)]).toEqual([[], 0])
  await button(thumb, 'Menu 1 waiting').tap()
  await thumb.getByRole('searchbox').tap()
  await screenshots(thumb, 'touch-menu')
  expect(await tooSmall(thumb)).toEqual([])
  await thumb.getByRole('link', { name: /Write the notes/ }).tap()
  await button(thumb, 'Allow once').tap()
  await page.waitForFunction(() => document.title === '<b>Café</b> prices · Taploop')

  await thumb.goto(first)
  await thumb.getByRole('log').getByText('Noted.').waitFor()
  await button(page, 'Delete conversation').click()
  await heading('Write the notes')
  await page.goto(first)
  for (const each of [page, thumb]) await each.getByText('This conversation was deleted').waitFor()
  expect(await button(page, /Rename|Delete/).count()).toBe(0)
  await screenshots(page, 'deleted')
  expect(problems.filter(text => !text.includes('400'))).toEqual([])
})

/** The log of a conversation with this many turns, each of which reads a file. */
function longLog(id, turns) {
  const text = words => [{ type: 'text', text: words }]
  const reply = content => ({
    type: 'message',
    message: { role: 'assistant', content, stop: 'end' },
  })
  const entries = Array.from({ length: turns }, (_, n) => [
    { type: 'checkpoint.turn', id: `turn-${n}`, root: '/' },
    {
      type: 'message',
      message: { role: 'user', content: text(`Question ${n}.`), inputIds: [`${n}`] },
    },
    reply([{ type: 'call', id: `call-${n}`, name: 'Read', input: { file_path: 'a.txt' } }]),
    {
      type: 'result',
      result: { callId: `call-${n}`, status: 'ok', content: text('line\n'.repeat(40)) },
    },
    reply(text(`**Answer** ${n}.`)),
  ])
  const numbered = entries
    .flat()
    .map((entry, at) => ({ ...entry, seq: at + 1, time: 1, agentId: 'main' }))
  return [{ format: 'taploop-session', version: 1, id }, ...numbered]
    .map(line => `${JSON.stringify(line)}\n`)
    .join('')
}

test('a long conversation comes in pages, and a reload loses nothing that was shown or typed', async () => {
  const write = file_path => call('Write', { file_path, content: 'a line\n'.repeat(4000) })
  const stall = { type: 'stall', reply: 'This takes a while.' }
  const steps = [batch(write('new.txt'), write('other.txt')), 'Written.', stall]
  const it = await site('serve', steps, {}, [], { permissions: { mode: 'accept-edits' } })
  mkdirSync(join(it.home, 'tenants/acme/sessions'), { recursive: true })
  writeFileSync(join(it.home, 'tenants/acme/sessions/long.jsonl'), longLog('long', 2000))
  const client = await connect({ url: it.url, key: it.acme.key })
  await (await client.openSession({ id: 'long', interactive: true })).close()
  await client.close()
  const network = await badNetwork(it.url)
  const { page } = await testPage(browser, { viewport: wide })
  const [log, input] = [page.getByRole('log'), page.getByLabel('Message', { exact: true })]
  await logIn(page, network.url, it.acme.key)
  await log.getByText('Question 1999.').waitFor()
  const count = () => log.locator('.tl-said').count()
  const first = await count()
  expect(first).toBeLessThan(100)
  await button(page, 'Show earlier messages').click()
  await expect.poll(count).toBeGreaterThan(first)
  const top = log.getByText(`Question ${2000 - first}.`)
  expect((await top.boundingBox()).y).toSatisfy(y => y > 0 && y < 200)

  await input.focus()
  await say(page, 'Write two files')
  await button(page, 'Revert new.txt').dblclick()
  await button(page, 'new.txt reverted').waitFor()
  expect(['new.txt', 'other.txt'].map(name => existsSync(join(it.root, name)))).toEqual([
    false,
    true,
  ])
  await screenshots(page, 'changes')
  await input.focus()
  await say(page, '/usage')
  await log.locator('.tl-answer').waitFor()
  await say(page, 'Work for ever')
  await log.getByText('This takes').waitFor()
  for (const text of ['Q1', 'Q2', 'Q3']) await say(page, text)
  await button(page, 'Take back: Q3').waitFor()
  await button(page, 'Stop').click()
  await expect.poll(() => input.inputValue()).toBe('Q1\n\nQ2\n\nQ3')
  await log.getByText('Interrupted.').waitFor()
  await input.fill('')

  const latest = async () => (await log.textContent()).split('Question 1999.')[1]
  const shown = await latest()
  expect(shown).toContain('+4000')
  const restore = network.outage()
  await page.getByText('Reconnecting…').waitFor()
  await say(page, 'During the outage')
  await log.getByText('Not sent yet').waitFor()
  await screenshots(page, 'unsent')
  const address = page.url()
  await page.goto('about:blank')
  restore()
  await page.goto(address)
  await expect.poll(() => input.inputValue(), { timeout: 30_000 }).toBe('During the outage')
  expect(await latest()).toBe(shown)

  await input.fill('')
  await say(page, '/clear')
  await log.getByText('The conversation is cleared.').waitFor()
  await expect.poll(count).toBe(0)
})

test('a user sends images, completes a path, moves a command and revokes its grant', async () => {
  // The model is also asked what it thinks of the command.
  const review = '{"safe":false,"flags":[],"prefixes":[]}'
  const command = 'node -e "setInterval(() => {}, 1000)"'
  const it = await site(
    'serve',
    ['Two icons.', call('Bash', { command }), review, 'It runs.', 'It has stopped.'],
    {
      'src/cart.js': '',
      'src/checkout.js': '',
    },
    [],
    { sandbox: 'on' },
  )
  const { page, problems } = await testPage(browser, { viewport: wide })
  const message = page.getByLabel('Message', { exact: true })
  const previews = page.locator('.tl-chips img')
  await logIn(page, it.url, it.acme.key)
  await page.locator('textarea:focus').waitFor()

  const buffer = await page.locator('.web-brand img').screenshot()
  const png = (name, bytes = buffer) => ({ name, mimeType: 'image/png', buffer: bytes })
  const choosing = page.waitForEvent('filechooser')
  await button(page, 'Attach images').click()
  const text = { name: 'a.txt', mimeType: 'text/plain', buffer }
  await (await choosing).setFiles([png('a.png'), png('huge.png', Buffer.alloc(6_500_000)), text])
  await page.getByText(/huge.png was not attached.*at most 6 MB.*\s+a.txt .*not a PNG/).waitFor()
  await screenshots(page, 'refused')
  await message.evaluate(
    (field, bytes) => {
      for (const name of ['pasted.png', 'dropped.png']) {
        const data = new DataTransfer()
        data.items.add(new File([new Uint8Array(bytes)], name, { type: 'image/png' }))
        const init = { clipboardData: data, dataTransfer: data, bubbles: true, cancelable: true }
        field.dispatchEvent(
          name === 'pasted.png' ? new ClipboardEvent('paste', init) : new DragEvent('drop', init),
        )
      }
    },
    [...buffer],
  )
  await previews.nth(2).waitFor()
  await previews.evaluateAll(all => Promise.all(all.map(each => each.decode())))
  await button(page, 'Remove a.png').click()
  const own = page.url()
  await page.goto(`${it.url}#/conversation/none`)
  await page.getByText('its link is wrong').waitFor()
  await page.goto(own)
  await button(page, 'Remove dropped.png').waitFor()
  await button(page, 'Send').click()
  await page.getByRole('log').getByText('Two icons.').waitFor()
  expect(JSON.stringify(it.model.requests[0]).split(buffer.toString('base64'))).toHaveLength(3)
  await page.getByRole('link', { name: /^Image/ }).waitFor()

  await message.pressSequentially('Run @sr')
  await page.getByRole('option', { name: 'src/', exact: true }).click()
  await message.pressSequentially('ca')
  await page.getByRole('option', { name: 'src/cart.js', selected: true }).waitFor()
  await screenshots(page, 'paths')
  await message.press('Tab')
  expect(await message.inputValue()).toBe('Run @src/cart.js ')
  await message.press('Enter')

  const words = page.getByLabel('Or say what to do instead')
  await words.fill('Use another port')
  await page.reload()
  expect(await words.inputValue()).toBe('Use another port')
  await page.getByRole('button', { name: 'Always allow', disabled: false }).click()
  await button(page, 'Move to background').waitFor()
  expect(await message.inputValue()).toBe('Use another port')
  await screenshots(page, 'running')
  await button(page, 'Move to background').click()
  await page.getByRole('log').getByText('It runs.').waitFor()
  await button(page, 'Tasks 1').click()
  await button(page, /^Stop \w/).click()

  await button(page, /^Mode:/).click()
  await screenshots(page, 'modes')
  await page.getByRole('menuitem', { name: 'Grants' }).click()
  await button(page, /^Revoke .*node/).waitFor()
  await screenshots(page, 'grants')
  await button(page, /^Revoke .*node/).click()
  await page.getByRole('region', { name: 'Grants' }).getByText('Nothing.').waitFor()
  await message.fill('/permissions')
  await message.press('Enter')
  await page.getByRole('log').getByText('Grants: none').waitFor()
  expect(problems.filter(text => !text.includes('400'))).toEqual([])
})

test('the operator pairs somebody, who logs in by a link, and then manages the server', async () => {
  const usage = {
    inputTokens: 120_000,
    outputTokens: 4000,
    cacheReadTokens: 0,
    cacheWriteTokens: 0,
  }
  const it = await site('gateway', [
    { text: 'Hello.', usage },
    { type: 'stall', reply: 'This takes a while, so bear with me.' },
  ])
  const { page, problems } = await testPage(browser, { viewport: wide })
  const answers = []
  page.on('response', response => answers.push(response.text().catch(() => '')))
  page.on('dialog', dialog => dialog.accept())
  const visit = name => page.getByRole('navigation').getByRole('link', { name }).press('Enter')
  const cell = name => page.getByRole('cell', { name }).first()
  async function look(name) {
    await screenshots(page, name)
    await page.setViewportSize(phone)
    expect(await overflowing(page), name).toBe(0)
    await page.setViewportSize(wide)
  }

  const ann = { user: '7', name: '<img src=x> Ann' }
  it.chat({ ...ann, text: 'Hi' })
  await it.prints(/Sent: /)
  await logIn(page, `${it.url}#/operator/pairing`, it.operator.key)
  await cell(ann.name).waitFor()
  await look('pairing')
  await button(page, /^Let in/).press('Enter')
  await page.getByText('Nobody is waiting.').waitFor()

  it.chat({ ...ann, text: '/web' })
  const link = await it.prints(/Sent: (\S+#code=\S+) /)
  const user = (await testPage(browser, { viewport: wide })).page
  await user.goto(link)
  await button(user, 'Continue').press('Enter')
  await say(user, 'Greet me')
  await user.getByRole('log').getByText('Hello.').waitFor()
  expect(user.url()).not.toContain('code')
  await say(user, 'Work for ever')
  await user.getByRole('log').getByText('This takes').waitFor()

  await visit('Live sessions')
  await button(page, /^Interrupt/).waitFor()
  await look('sessions')
  await button(page, /^Interrupt/).press('Enter')
  await user.getByRole('log').getByText('Interrupted.').waitFor()
  await visit('Usage')
  await cell(/^\$0\.\d\d\s*\$0\.\d+ estimated$/).waitFor()
  await look('usage')
  await visit('Channels')
  await cell('running').waitFor()
  await button(page, /^Shut out/).waitFor()
  await look('channels')
  await button(page, /^Shut out/).press('Enter')
  await user.getByRole('heading', { name: 'Log in' }).waitFor()
  await user.goto(link)
  await button(user, 'Continue').press('Enter')
  await user.getByRole('alert').getByText('used or revoked').waitFor()
  await user.getByLabel('Key').waitFor()

  await visit('Tenants')
  await page.getByText('Add a tenant').press('Enter')
  await page.getByLabel('Name', { exact: true }).fill('labs')
  await page.getByLabel('Root').fill(tempFolder())
  await look('tenants')
  await page.getByLabel('Root').press('Enter')
  await page.getByRole('checkbox', { name: /Scheduled prompts/ }).press('Space')
  await page.getByRole('checkbox', { checked: true }).waitFor()
  const warned = page.waitForEvent('dialog')
  await page.getByRole('checkbox', { checked: true }).press('Space')
  expect((await warned).message()).toContain('running turns will be interrupted')
  await page.getByRole('checkbox', { name: /Scheduled prompts/, checked: false }).waitFor()
  await button(page, 'Issue a key').press('Enter')
  await page.getByText(/tlk_/).waitFor()
  await look('tenant')
  await button(page, /^Revoke/).press('Enter')
  await page.getByText('It has no key.').waitFor()

  await page.getByRole('link', { name: 'Its plugins' }).press('Enter')
  await page.getByRole('button', { name: 'Install review', disabled: false }).press('Enter')
  await page.getByRole('button', { name: 'Install', exact: true, disabled: false }).press('Enter')
  await button(page, 'Remove review').waitFor()
  await look('plugins')
  expect(problems).toEqual([])

  await button(page, 'Log out').press('Enter')
  await page.getByRole('heading', { name: 'Log in as the operator' }).waitFor()
  expect((await Promise.all(answers)).join()).not.toContain(providerKey)
  // A request that is still on its way is refused once the login has ended.
  expect(problems.filter(text => !text.includes('401'))).toEqual([])
  expect(await page.context().cookies()).toEqual([])
})
