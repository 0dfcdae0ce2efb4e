import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { launchBrowser } from '../../support/browser.ts'
import { tempFolder } from '../../support/fixtures.ts'
import { npm, npmVariables } from '../../support/packed.ts'
import { installCodeServer, packExtension, startCodeServer } from '../editors/code-server.ts'
import { workbench } from '../editors/workbench.ts'
import { smallestModel } from './weights.ts'

test('VS Code installs the runtime, and the embedded model answers in the chat', async () => {
  const [folder, file] = [tempFolder({ 'shop/a.txt': '' }), smallestModel()]
  const options = { 'model-local': { threads: 1, temperature: 0, gpu: false } }
  mkdirSync(join(folder, 'home/.taploop'), { recursive: true })
  writeFileSync(
    join(folder, 'home/.taploop/settings.json'),
    JSON.stringify({ loader: { options } }),
  )
  const [vsix] = await Promise.all([packExtension(folder), installCodeServer()])
  const npm_config_registry = npm('.', 'config', 'get', 'registry').trim()
  const server = await startCodeServer(folder, vsix, { ...npmVariables(), npm_config_registry })
  onTestFinished(server.stop)
  const browser = await launchBrowser()
  onTestFinished(() => browser.close())
  const page = await browser.newPage({ viewport: { width: 1400, height: 860 } })
  page.setDefaultTimeout(900_000)
  const code = workbench(page)
  await page.request.post(`${server.url}/login`, { form: { password: server.password } })
  await page.goto(`${server.url}/?folder=${join(folder, 'shop')}`)
  await page.locator('.activitybar').getByRole('tab', { name: 'Taploop' }).click()

  const chat = await code.view('chat')
  await chat.getByRole('button', { name: 'Add a model' }).click()
  await page.locator('.quick-input-widget input').fill('model-local')
  await code.pick('model-local')
  await code.answer('.gguf file', `${file}.missing`)
  expect(await code.asked('There is no file')).toBe(`${file}.missing`)
  await code.answer('There is no file', file)
  await code.toast('Installing node-llama-cpp').waitFor()
  await code.say('What is the capital of France?')
  await chat.getByRole('log').getByText('Paris').first().waitFor()
  await code.screenshots('embedded')
}, 1_800_000)
