import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { textOf } from 'taploop'
import { defaultPlugins } from 'taploop/plugins'
import { call, collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { tempFolder, testEngine } from '../../../support/fixtures.ts'

export const script = fileURLToPath(new URL('server.mjs', import.meta.url))

/** An entry for server.mjs. */
export const stdio = (behaviour = {}) => ({
  command: process.execPath,
  args: [script, JSON.stringify(behaviour)],
})

/** A file for servers to write to, and what they wrote after a word. */
export function serverLog() {
  const log = join(tempFolder({ log: '' }), 'log')
  const lines = word =>
    readFileSync(log, 'utf8')
      .split('\n')
      .filter(line => line.startsWith(word))
      .map(line => line.slice(word.length + 1))
  return { log, lines }
}

/** A session with these servers, whose model makes the calls that `use` is given. */
export async function withServers(servers, { mcp, open, plugins = [], ...options } = {}) {
  const steps = []
  const model = scriptedModel(() => steps.shift() ?? 'Done.')
  const defaults = defaultPlugins({
    permissions: { mode: 'bypass' },
    mcp: { servers, waitMs: 50_000, ...mcp },
    ...options,
  })
  const cwd = open?.cwd ?? tempFolder()
  const engine = await testEngine([...defaults, model, ...plugins])
  const session = await engine.openSession({ cwd, ...open })
  const events = collectEvents(session)
  return {
    engine,
    session,
    model,
    steps,
    events,
    cwd,
    list: () => session.call('mcp.list', { wait: true }),
    warnings: () => events.filter(event => event.type === 'diagnostic'),
    async use(name, input = {}) {
      steps.push(call(name, input))
      await session.send('Go.')
      const result = resultsOf(session).at(-1)
      return { ...result, text: textOf(result) }
    },
  }
}

export const offered = request =>
  request.tools.map(tool => tool.name).filter(name => /mcp/i.test(name))
