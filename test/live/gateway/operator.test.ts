import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { call } from 'taploop/testing'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { launchBrowser, testPage } from '../../support/browser.ts'
import { tempFolder } from '../../support/fixtures.ts'
import { button, logIn, overflowing, phone, say, screenshots, wide } from './web-page.ts'
import { providerKey, site } from './web-site.ts'

let browser
beforeAll(async () => {
  browser = await launchBrowser()
})
afterAll(() => browser?.close())

async function operatorAt(it, path) {
  const { page, problems } = await testPage(browser, { viewport: wide })
  const answers = []
  page.on('response', response => answers.push(response.text().catch(() => '')))
  page.on('dialog', dialog => dialog.accept())
  await logIn(page, `${it.url}#/operator/${path}`, it.operator.key)
  async function enter(label, value) {
    await page.getByRole('button', { name: `Change ${label}`, exact: true }).click()
    await page.locator('[name=value]:focus').fill(value)
    await button(page, 'Save').click()
  }
  async function change(label, value) {
    await enter(label, value)
    await page.locator(`button:focus[aria-label="Change ${label}"]`).waitFor()
  }
  async function look(name) {
    await screenshots(page, name)
    await page.setViewportSize(phone)
    expect(await overflowing(page), name).toBe(0)
    await page.setViewportSize(wide)
  }
  return { page, problems, answers, enter, change, look }
}

/** A person's double click, whose second half comes once `between` has happened. */
async function doubleClick(page, target, between) {
  await target.hover()
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount })
    await page.mouse.up({ clickCount })
    if (clickCount === 1) await between()
  }
}

test('an operator rotates a provider key, changes rules and caps a bill, without a shell', async () => {
  const it = await site('serve', [
    'First.',
    'Second.',
    call('Write', { file_path: 'a', content: '' }),
  ])
  const user = (await testPage(browser, { viewport: wide })).page
  await logIn(user, it.url, it.acme.key)
  await say(user, 'One')
  await user.getByRole('log').getByText('First.').waitFor()
  const before = await it.tenants.get('acme')

  const { page, problems, answers, enter, change, look } = await operatorAt(it, 'tenants/acme')
  await page.getByText('Set, and hidden').waitFor()
  await change('Provider key of main', ' rotated-provider-key ')
  await say(user, 'Two')
  await user.getByRole('log').getByText('Second.').waitFor()
  expect(it.model.requests.map(({ headers }) => headers.authorization)).toEqual([
    `Bearer ${providerKey}`,
    'Bearer rotated-provider-key',
  ])

  await enter('Provider of main', 'antropic')
  await page.getByRole('alert').getByText('There is no provider "antropic"').waitFor()
  await look('tenant-refused')
  await button(page, 'Cancel').click()
  await page.getByRole('alert').waitFor({ state: 'detached' })
  const elsewhere = before.options.models.main.baseUrl.replace('127.0.0.1', 'localhost')
  await enter('Address of main', elsewhere)
  await page.getByRole('alert').getByText('send the stored models.main.apiKey').waitFor()
  await page.getByLabel('Provider key, if').fill('moved-provider-key')
  await look('tenant-moved')
  await button(page, 'Save').click()
  await button(page, 'Change Address of main').waitFor()
  await change('Deny', 'Bsah')
  await page.getByText('The deny rule "Bsah": It names no tool').waitFor()
  await look('tenant-rule')
  await change('Deny', 'Bash(rm *)\n\nRead(.env)\n')
  await change('Turns at once', '2')
  await change('Event streams', '9')
  await look('tenant-limits')
  await button(page, 'Change Event streams').click()
  await button(page, 'Unset Event streams').click()
  await button(page, 'Change Event streams').waitFor()
  const main = { ...before.options.models.main, apiKey: 'moved-provider-key', baseUrl: elsewhere }
  expect(await it.tenants.get('acme')).toEqual({
    ...before,
    options: { models: { main }, permissions: { deny: ['Bash(rm *)', 'Read(.env)'] } },
    limits: { concurrentTurns: 2 },
    allow: {},
  })

  await say(user, 'Three')
  await page.getByRole('link', { name: 'Live sessions' }).click()
  await page.getByText('Waiting for a person').waitFor()
  await look('sessions-waiting')
  await button(page, /^Stop/).click()
  await user.getByRole('log').getByText('Interrupted.').waitFor()

  await page.getByRole('link', { name: 'Tenants' }).click()
  await page.getByRole('link', { name: 'acme' }).click()
  await change('US dollars a day, in UTC', '0.000001')
  await user.getByRole('textbox').focus()
  await say(user, 'Four')
  await user.getByText('daily spending limit').first().waitFor()
  expect(it.model.requests).toHaveLength(3)

  await page.getByRole('link', { name: 'Tenants' }).click()
  await it.tenants.set({ ...before, options: { models: { main: { ...main, provider: 'gone' } } } })
  await page.goto(`${it.url}#/operator/tenants/acme`)
  await page.getByText('This tenant cannot start. There is no provider "gone"').waitFor()
  await look('tenant-broken')
  await change('Provider of main', main.provider)
  await page.getByRole('alert').waitFor({ state: 'detached' })

  await it.prints(/"method":"tenant.set","tenant":"acme","settings":\["models.main.apiKey"\]/)
  expect([await Promise.all(answers), it.printed].join()).not.toContain('-provider-key')
  expect(problems.filter(text => !text.includes('400'))).toEqual([])
})

test('a double click refuses one person, and a person from chat is shut out from their tenant', async () => {
  const it = await site('gateway', ['Hello.'])
  for (const user of ['7', '8', '9']) {
    it.chat({ user, name: `Person ${user}`, text: 'Hi' })
    await it.prints(new RegExp(`"user":"chat:${user}"`))
  }
  const { page, problems, look } = await operatorAt(it, 'pairing')
  const gone = name => page.getByRole('cell', { name }).waitFor({ state: 'detached' })
  await doubleClick(page, button(page, /^Refuse/).first(), () => gone('Person 7'))
  await page
    .getByRole('row', { name: 'Person 9' })
    .getByRole('button', { name: /^Let in/ })
    .click()
  await gone('Person 9')
  expect(await page.getByRole('cell', { name: 'Person 8' }).count()).toBe(1)

  it.chat({ user: '9', text: 'Hi again' })
  await it.prints(/"session.loaded","tenant":"chat-9"/)
  await page.goto(`${it.url}#/operator/tenants/chat-9`)
  await page.getByText('It has no key.').waitFor()
  await look('tenant-of-chat')
  await button(page, 'Remove tenant').click()
  await page.getByRole('link', { name: 'acme' }).waitFor()
  await page.getByRole('link', { name: 'Channels' }).click()
  await page.getByText('Nobody has come in yet.').waitFor()
  expect(problems.filter(text => !text.includes('400'))).toEqual([])
})

test('an operator adds a marketplace, sets an option and sees an update', async () => {
  const catalogue = version =>
    JSON.stringify({ name: 'team', plugins: [{ name: 'audit', source: './audit', version }] })
  const registry = tempFolder({
    '.claude-plugin/marketplace.json': catalogue('1.0.0'),
    'audit/package.json': JSON.stringify({ name: 'audit', version: '1.0.0', type: 'module' }),
    'audit/index.js': `export default () => ({ name: 'audit' })
      export const schema = { type: 'object', properties: { level: { type: 'integer' }, room: { type: 'string' } } }`,
  })
  const it = await site('serve', [])
  const { page, change, look } = await operatorAt(it, 'plugins/acne')
  await page.getByText('There is no tenant "acne".').waitFor()
  await page.getByLabel('Tenant').selectOption('acme')
  await page.getByText('Add a marketplace').click()
  await page.getByLabel('Address').fill(registry)
  await page.getByLabel('Address').press('Enter')
  await page.getByRole('button', { name: 'Install audit', exact: true, disabled: false }).click()
  await page.getByRole('button', { name: 'Install', exact: true, disabled: false }).press('Enter')
  await change('level of audit', '3')
  await change('room of audit', '-100')
  expect((await it.tenants.get('acme')).options.loader).toEqual({
    options: { audit: { level: 3, room: '-100' } },
  })

  writeFileSync(join(registry, '.claude-plugin/marketplace.json'), catalogue('1.1.0'))
  await page.reload()
  await page.getByText('1.1.0 is available').waitFor()
  await look('plugins-options')
})
