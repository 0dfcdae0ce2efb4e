import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll } from 'vitest'
import { bundleView } from '../../../scripts/view.mjs'
import { launchBrowser, testPage } from '../../support/browser.ts'

const policy =
  "default-src 'none'; script-src 'self'; style-src 'self'; require-trusted-types-for 'script'"
const html = `<!doctype html><html lang="en"><meta charset="utf-8"><title>View</title>
<link rel="stylesheet" href="view.css"><div id="root"></div><script src="view.js"></script>`
const types = { html: 'text/html', css: 'text/css', js: 'text/javascript' }

/** Serves the bundled view under a strict policy while a file's tests run. */
export function viewHost() {
  const folder = mkdtempSync(join(tmpdir(), 'taploop-view-'))
  const server = createServer(({ url }, response) => {
    const type = types[/^\/view\.(\w+)$/.exec(url)?.[1]]
    if (!type) return response.writeHead(204).end()
    response.writeHead(200, { 'content-type': type, 'content-security-policy': policy })
    response.end(readFileSync(join(folder, url)))
  })
  let browser
  beforeAll(async () => {
    const css = join(folder, 'page.css')
    writeFileSync(css, 'body { margin: 0 } #root { height: 100vh }')
    writeFileSync(join(folder, 'view.html'), html)
    await once(server.listen(0, '127.0.0.1'), 'listening')
    await bundleView({ entry: 'test/live/editors/view-page.ts', folder, css: [css] })
    browser = await launchBrowser()
  }, 600_000)
  afterAll(async () => {
    await browser?.close()
    server.close()
    rmSync(folder, { recursive: true })
  })

  /** A page that shows a session. `requests` has each address that it loads after that. */
  async function show(session, { part = 'mountConversation', ...options } = {}) {
    const { page, problems } = await testPage(browser, { reducedMotion: 'reduce', ...options })
    let delivered = Promise.resolve()
    await page.exposeFunction('ask', async (method, args) => {
      const outcome = await session[method](...args.map(each => each ?? undefined)).then(
        value => ({ value }),
        ({ code, message }) => ({ error: { code, message } }),
      )
      await delivered
      return outcome
    })
    await page.goto(`http://127.0.0.1:${server.address().port}/view.html`)
    const requests = []
    page.on('request', request => requests.push(request.url()))
    session.on(event => {
      // The page may have closed before the session.
      delivered = page.evaluate(each => window.emit(each), event).catch(() => {})
    })
    await page.evaluate(
      ([name, json]) => window.mount(name, JSON.parse(json)),
      [part, JSON.stringify({ cwd: session.cwd, busy: session.busy })],
    )
    return { page, problems, requests }
  }
  return { show, folder }
}
