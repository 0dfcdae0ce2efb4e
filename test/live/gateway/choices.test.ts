// A tenant with no extra right presses everything that it is offered.
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { hosting } from 'taploop/server'
import { call } from 'taploop/testing'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { launchBrowser, testPage } from '../../support/browser.ts'
import { button, logIn, say, wide } from './web-page.ts'
import { site } from './web-site.ts'

let browser
beforeAll(async () => {
  browser = await launchBrowser()
})
afterAll(() => browser?.close())

const write = file_path => call('Write', { file_path, content: 'x' })
const bash = command => call('Bash', { command })
const plan = call('ExitPlanMode', { plan: 'Write a file.' })

async function tenant(sandbox, steps, permissions = {}) {
  const options = { sandbox, permissions, 'permission-shell': { analysis: false } }
  const it = await site('serve', steps, {}, [], options)
  const { page, problems } = await testPage(browser, { viewport: wide })
  await logIn(page, it.url, it.acme.key)
  const card = page.locator('.tl-card')
  const shows = text => page.getByRole('log').getByText(text).waitFor()
  return {
    page,
    shows,
    lower: maxMode =>
      it.tenants.update('acme', old =>
        hosting.withChanges(old, { 'permissions.maxMode': maxMode }),
      ),
    has: name => existsSync(join(it.root, name)),
    isIn: mode => button(page, `Mode: ${mode}`).waitFor(),
    async send(text) {
      await page.getByRole('textbox', { name: 'Message' }).focus()
      await say(page, text)
    },
    /** Presses one of a request's buttons, which must be just those in `offered`. */
    async press(name, offered) {
      const pressed = card.getByRole('button', { name, exact: true, disabled: false })
      await pressed.waitFor()
      expect(await card.locator('.tl-buttons button').allTextContents()).toEqual(offered)
      await pressed.click()
    },
    async tell(words) {
      await card.getByRole('textbox').fill(words)
      await card.getByRole('button', { name: 'Tell it', disabled: false }).click()
    },
    async modes() {
      await button(page, /^Mode: /).click()
      await page.getByRole('menu').waitFor()
      const labels = await page.getByRole('menuitemradio').locator('b').allTextContents()
      await page.keyboard.press('Escape')
      return labels
    },
    async pick(menu, label) {
      await button(page, new RegExp(`^${menu}: `)).click()
      await page.getByRole('menuitemradio', { name: new RegExp(`^${label}`) }).click()
      await button(page, `${menu}: ${label}`).waitFor()
    },
    async endsWell() {
      await card.waitFor({ state: 'detached' })
      await button(page, 'Stop').waitFor({ state: 'detached' })
      const alerts = await page.getByRole('alert').allTextContents()
      const text = await page.locator('main').textContent()
      expect([alerts.join(''), problems.filter(each => !each.includes('401'))]).toEqual(['', []])
      expect(text).not.toMatch(/needs "\w+" access|access_denied/)
    },
  }
}

describe.each(['on', 'off'])('with the sandbox %s', sandbox => {
  test('each answer to an edit works', async () => {
    const offered = ['Allow once', 'Always allow', 'Reject']
    const steps = [write('no'), write('other'), 'Told.', write('a'), 'Once.']
    const t = await tenant(sandbox, [...steps, write('b'), write('c'), 'Always.'])
    await t.send('Go')
    await t.press('Reject', offered)
    await t.endsWell()
    await t.send('Go')
    await t.tell('Not that one')
    await t.shows('Told.')
    await t.send('Go')
    await t.press('Allow once', offered)
    await t.shows('Once.')
    await t.send('Go')
    await t.press('Always allow', offered)
    await t.shows('Always.')
    await t.endsWell()
    expect(['no', 'other', 'a', 'b', 'c'].filter(t.has)).toEqual(['a', 'b', 'c'])
  })

  test('each answer to a plan works', async () => {
    const offered = ['Accept', 'Accept with edits', 'Reject']
    const t = await tenant(sandbox, [
      plan,
      plan,
      'Told.',
      plan,
      'Plain.',
      plan,
      write('a'),
      'Edited.',
    ])
    await t.send('/plan Think')
    await t.press('Reject', offered)
    await t.endsWell()
    await t.send('Again')
    await t.tell('Shorter')
    await t.shows('Told.')
    await t.send('Again')
    await t.press('Accept', offered)
    await t.shows('Plain.')
    await t.isIn('Ask first')
    await t.send('/plan Think')
    await t.press('Accept with edits', offered)
    await t.shows('Edited.')
    await t.isIn('Accept edits')
    await t.endsWell()
    expect(t.has('a')).toBe(true)
  })

  test('each mode, model and slash command works, and so do the buttons around them', async () => {
    const stalled = { type: 'stall', reply: 'This takes a while, so bear with me.' }
    const t = await tenant(sandbox, ['The reply to /init.', stalled])
    const { page } = t
    const modes = await t.modes()
    const confined = sandbox === 'on' ? ['Sandboxed'] : []
    expect(modes).toEqual(['Ask first', 'Accept edits', ...confined, 'Plan', 'Auto'])
    for (const mode of modes.toReversed()) await t.pick('Mode', mode)
    await t.pick('Model', 'demo')
    await t.endsWell()

    const input = page.getByRole('textbox', { name: 'Message' })
    await input.fill('/')
    await page.getByRole('listbox').waitFor()
    const usages = await page.getByRole('option').locator('b').allTextContents()
    expect(usages.map(usage => usage.trim())).toEqual(expect.arrayContaining(['/mcp', '/plugins']))
    for (const name of usages.map(usage => usage.split(' ')[0])) {
      await input.fill('/')
      await page.getByRole('option', { name: new RegExp(`^${name} `) }).click()
      await button(page, 'Send').click()
      await t.endsWell()
    }
    await t.shows('The reply to /init.')

    await button(page, 'New conversation').click()
    await page.getByRole('heading', { name: 'New conversation' }).waitFor()
    await t.send('Take your time')
    await t.shows('This takes')
    await button(page, 'Stop').click()
    await t.shows('Interrupted.')
    await button(page, 'New conversation').click()
    await page.getByRole('heading', { name: 'New conversation' }).waitFor()
    await page.getByRole('link', { name: /Take your time/ }).click()
    await t.shows('Take your time')
    page.on('dialog', dialog => dialog.accept())
    await button(page, 'Delete conversation').click()
    await page.getByRole('link', { name: /Take your time/ }).waitFor({ state: 'detached' })
    await t.endsWell()
    await button(page, 'Log out').click()
    await page.getByRole('heading', { name: 'Log in' }).waitFor()
  })
})

test('in the sandbox, a command can be allowed for good, or lead into the mode', async () => {
  const offered = ['Allow once', 'Always allow', 'Reject', 'Allow, then sandbox']
  const [counts, other] = [bash('sh -c "echo >> n"'), bash('sh -c "echo > a"')]
  const t = await tenant('on', [counts, counts, 'Twice.', other, bash('sh -c "echo > b"'), 'Free.'])
  await t.send('Go')
  await t.press('Always allow', offered)
  await t.shows('Twice.')
  await t.send('Go')
  await t.press('Allow, then sandbox', offered)
  await t.shows('Free.')
  await t.isIn('Sandboxed')
  await t.endsWell()
  expect(['n', 'a', 'b'].filter(t.has)).toEqual(['n', 'a', 'b'])
})

test('what the operator forbids is not offered', async () => {
  const rules = { ask: ['Edit'] }
  const t = await tenant('on', [bash('sh -c true'), write('a'), 'Done.', plan], rules)
  await t.send('Go')
  await button(t.page, 'Allow, then sandbox').waitFor()
  await t.lower('default')
  await button(t.page, 'Allow, then sandbox').waitFor({ state: 'detached' })
  expect(await t.modes()).toEqual(['Ask first', 'Plan'])
  await t.press('Always allow', ['Allow once', 'Always allow', 'Reject'])
  await t.page.locator('.tl-card .tl-diff').waitFor()
  await t.press('Allow once', ['Allow once', 'Reject'])
  await t.shows('Done.')
  await t.send('/plan Think')
  await t.press('Reject', ['Accept', 'Reject'])
  await t.endsWell()

  const planner = await tenant('off', [plan], { mode: 'plan' })
  expect(await planner.modes()).toEqual(['Plan'])
  await planner.send('Think')
  await planner.press('Reject', ['Reject'])
  await planner.endsWell()
})
