import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { defaultPlugins } from 'taploop/plugins'
import { call, collectEvents, scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { tempFolder, testSession } from '../../support/fixtures.ts'
import { viewHost } from './view-host.ts'

const { show, folder } = viewHost()

function open(steps) {
  const plugins = defaultPlugins({ 'permission-shell': { analysis: false } })
  return testSession([...plugins, scriptedModel(steps)], { cwd: tempFolder(), interactive: true })
}

test('the bundle has the notices of its libraries', () => {
  const notices = readFileSync(join(folder, 'view.notices.txt'), 'utf8')
  for (const name of ['preact', 'markdown-it'])
    expect(notices).toMatch(new RegExp(`^${name} `, 'm'))
})

test('at 320 px and by keyboard, hostile text runs nothing, loads nothing and fits', async () => {
  const command = `touch ${'x'.repeat(200)}${'\n'.repeat(60)}touch last`
  const reply = `<img src=/a onerror=alert(1)> ![b](/b.png) ${'w'.repeat(200)} [Link](http://localhost/c)`
  const session = await open([call('Bash', { command }), reply])
  const { page, problems, requests } = await show(session, {
    viewport: { width: 320, height: 560 },
  })
  const overflowing = () =>
    page
      .locator('.tl :is(button, input, textarea, p, pre)')
      .evaluateAll(all => all.filter(each => each.getBoundingClientRect().right > 320).length)
  await page.evaluate(() => window.view.focus())
  await page.keyboard.type('Go\n')
  await page.getByText('Scroll for the rest').waitFor()
  await page.getByRole('button', { name: 'Allow once', disabled: false }).waitFor()
  expect(await overflowing()).toBe(0)
  const focused = () => page.evaluate(() => document.activeElement.textContent)
  while ((await focused()) !== 'Allow once') await page.keyboard.press('Shift+Tab')
  await page.keyboard.press('Enter')
  await page.getByRole('link', { name: 'Link' }).waitFor()
  expect(await page.locator(':focus').getAttribute('aria-label')).toBe('Message')
  await page.getByRole('link', { name: 'Link' }).press('Enter')
  expect(await page.evaluate(() => window.asked)).toEqual([['openLink', 'http://localhost/c']])
  expect([await overflowing(), problems, requests]).toEqual([0, [], []])
})

test('a press that began before an approval was ready does not answer it', async () => {
  const write = name => call('Write', { file_path: name, content: 'x' })
  const session = await open([write('a'), 'Finished.'])
  const events = collectEvents(session)
  const { page } = await show(session)
  // The page's timers wait until the button is down, however slow the machine is.
  await page.evaluate(() => {
    const { setTimeout } = window
    window.setTimeout = () => 0
    addEventListener('pointerdown', () => Object.assign(window, { setTimeout }), true)
  })
  void session.send('Go')
  const allow = page.getByRole('button', { name: 'Allow once' })
  await allow.hover({ force: true })
  await page.mouse.down()
  await page.getByRole('button', { name: 'Allow once', disabled: false }).waitFor()
  await page.mouse.up()
  await page.getByRole('button', { name: 'Reject' }).click()
  await page.getByRole('log').getByText('Stopped.').waitFor()
  expect(events.find(({ type }) => type === 'approval.resolved').decision).toBe('reject')
})

test('a fast stream under 1,000 items touches none of them, and keeps the scroll position', async () => {
  const { page, problems } = await show(await open([]), { colorScheme: 'dark' })
  await page.getByText('What shall we work on?').waitFor()
  await page.evaluate(() => {
    for (let index = 0; index < 500; index++) {
      const contents = [[{ type: 'text', text: `Question ${index}` }]]
      window.emit({ type: 'input.delivered', agentId: 'main', ids: [`${index}`], contents })
      window.emit({ type: 'text.delta', agentId: 'main', text: `**Answer** ${index}` })
      window.emit({ type: 'usage', agentId: 'main', purpose: 'step' })
    }
  })
  await page.getByText('Answer 499').waitFor()
  const log = page.locator('[role=log]')
  const stream = () =>
    log.evaluate(async box => {
      const old = new Set([...box.firstChild.children].slice(0, 1000))
      let touched = 0
      const observer = new MutationObserver(changes => {
        touched += changes.filter(({ target }) =>
          old.has(target.parentElement?.closest('.tl-items > *')),
        ).length
      })
      observer.observe(box, { subtree: true, childList: true, characterData: true })
      for (let count = 1; count <= 1000; count++) {
        window.emit({ type: 'text.delta', agentId: 'main', text: count % 20 ? 'word ' : '\n\n' })
        if (count % 200 === 0) await new Promise(requestAnimationFrame)
      }
      await new Promise(requestAnimationFrame)
      const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 2
      return { items: old.size, touched, isAtEnd, top: box.scrollTop }
    })
  expect(await stream()).toMatchObject({ items: 1000, touched: 0, isAtEnd: true })
  await log.evaluate(box => box.scrollTo(0, 5000))
  expect(await stream()).toMatchObject({ isAtEnd: false, top: 5000 })
  await page.locator('[aria-label="Go to the latest"]').click()
  expect(await stream()).toMatchObject({ isAtEnd: true })

  const background = () => page.locator('.tl').evaluate(it => getComputedStyle(it).backgroundColor)
  expect(await background()).toBe('rgb(23, 25, 29)')
  await page.evaluate(() => document.body.style.setProperty('--vscode-sideBar-background', 'red'))
  expect([await background(), problems]).toEqual(['rgb(255, 0, 0)', []])
})
