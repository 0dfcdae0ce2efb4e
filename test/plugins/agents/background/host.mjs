// An engine in a process of its own: `node host.mjs HOME FOLDER compile|flood|stay BASH_INPUT_AS_JSON`

import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { createJiti } from 'jiti'
import { entries } from '../../../../scripts/entries.mjs'

const [home, cwd, action, input] = process.argv.slice(2)
const source = path => fileURLToPath(new URL(`../../../../${path}`, import.meta.url))
const jiti = createJiti(import.meta.url, {
  alias: entries,
  fsCache: source('.cache/jiti'),
})
const { createEngine, textOf } = await jiti.import('taploop')
const { call } = await jiti.import(source('test/kit/script.ts'))
const { nextEvent } = await jiti.import(source('test/kit/observe.ts'))
const { scriptedModel } = await jiti.import(source('test/kit/scripted-model.ts'))

const plugin = async (path, name, options) =>
  (await jiti.import(source(`plugins/${path}/index.ts`)))[name](options)
const engine = await createEngine({
  plugins: [
    scriptedModel(({ messages }) => {
      const last = messages.at(-1)
      return last.role === 'user' && !last.source ? call('Bash', JSON.parse(textOf(last))) : 'Done.'
    }),
    await plugin('session/store', 'store', { home }),
    await plugin('tools/tools', 'tools'),
    await plugin('permissions/allow-all', 'allowAll'),
    await plugin('workspace/workspace', 'workspace'),
    await plugin('tools/shell', 'shell'),
    await plugin('tools/output-files', 'outputFiles'),
    await plugin('agents/background', 'background', { home }),
  ],
})
const session = await engine.openSession({ id: 'first', cwd })
const printing = Promise.race(['tool.output', 'task.output'].map(type => nextEvent(session, type)))

if (action === 'compile') {
  await engine.close()
} else if (action === 'stay') {
  await session.send(input)
  console.log((await printing).text, 'ready')
} else {
  const other = await engine.openSession({ cwd })
  const turn = async () => (await other.send('{ "command": "true" }')).status
  await turn()
  globalThis.gc()
  const before = process.memoryUsage.rss()
  let peak = before
  const sampler = setInterval(() => {
    peak = Math.max(peak, process.memoryUsage.rss())
  }, 5)

  const flood = session.send(input).then(() => session.call('task.settle'))
  await printing
  const turns = [await turn(), await turn(), await turn()]
  writeFileSync(join(cwd, 'enough'), '')
  await flood
  clearInterval(sampler)
  const seen = JSON.stringify(session.messages)
  console.log(JSON.stringify({ grownMb: (peak - before) / 1e6, turns, seen }))
  await engine.close()
}
