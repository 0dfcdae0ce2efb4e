import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { scriptedServer } from 'taploop/testing'
import { expect, onTestFinished } from 'vitest'
import { app, feishuEmulator } from '../../support/chat/feishu.ts'
import { telegramEmulator, token } from '../../support/chat/telegram.ts'
import { tempFolder } from '../../support/fixtures.ts'
import { cleanEnvironment, taploop } from '../../support/programs.ts'

/**
 * The built `taploop gateway` in front of both emulators, set up as an operator would. `allow` lists
 * users by channel, `reply` is the script of every tenant's model, and `options` are the
 * template's. `start` starts it.
 */
export async function setUpGateway({ allow, reply, options, flags = [] }) {
  const [telegram, feishu, model] = await Promise.all([
    telegramEmulator(),
    feishuEmulator(),
    scriptedServer(reply),
  ])
  onTestFinished(() => model.close())
  const env = cleanEnvironment({ TELEGRAM_TOKEN: token })
  const home = join(env.HOME, '.taploop/server')
  mkdirSync(home, { recursive: true })
  const { appId, ...secrets } = app
  const files = Object.entries(secrets).map(([file, secret]) => {
    writeFileSync(join(home, file), `${secret}\n`, { mode: 0o600 })
    return [file, { file }]
  })
  const provider = 'openai-compatible'
  const main = { provider, model: 'any', apiKey: 'dummy', baseUrl: model.baseUrls[provider] }
  const settings = {
    roots: tempFolder(),
    template: { options: { models: { main: { ...main, contextWindow: 128_000 } }, ...options } },
    channels: {
      telegram: { token: { env: 'TELEGRAM_TOKEN' }, baseUrl: telegram.url, allow: allow.telegram },
      feishu: { appId, ...Object.fromEntries(files), baseUrl: feishu.url, allow: allow.feishu },
    },
  }
  writeFileSync(join(home, 'gateway.json'), JSON.stringify(settings))

  let running
  const it = {
    telegram,
    feishu,
    home,
    roots: settings.roots,
    secrets: [token, feishu.accessToken, ...Object.values(secrets)],
    /** All that it has printed, in every run. */
    output: '',
    async start() {
      const from = it.output.length
      running = taploop(['gateway', '--port', '0', '--sandbox', 'off', ...flags], { env })
      for (const stream of [running.child.stdout, running.child.stderr])
        stream.on('data', text => {
          it.output += text
        })
      await running.printed('Serving ')
      it.url = `http://${/ws:\/\/([\d.:]+)/.exec(it.output.slice(from))[1]}`
    },
    stop(signal) {
      running.child.kill(signal)
      return running.ended
    },
    async logged(isThere) {
      while (!isThere(it.output)) await once(running.child, 'printed')
    },
    async command(...args) {
      const { code, stdout, stderr } = await taploop(args, { env }).ended
      expect(code, stderr).toBe(0)
      return stdout.trim()
    },
  }
  return it
}
