// The built engine in a process of its own, halted in the middle of a write:
// `node killed.mjs FOLDER SETTINGS INPUT...`. The model edits `link` in its first turn, and the
// write of the last input never ends.
import fs from 'node:fs/promises'

// Before the engine loads, since it takes hold of the function.
const { rename } = fs
let halts = false
fs.rename = (from, to) => {
  if (!halts) return rename(from, to)
  console.log('halted')
  return new Promise(() => setInterval(() => {}, 1000))
}

const { createEngine } = await import('taploop')
const { defaultPlugins } = await import('taploop/plugins')
const { call, scriptedModel } = await import('taploop/testing')

const [cwd, settings, ...inputs] = process.argv.slice(2)
const model = scriptedModel([
  call('Edit', { file_path: 'link', old_string: 'old', new_string: 'new' }),
  'Done.',
])
const engine = await createEngine({ plugins: [...defaultPlugins(JSON.parse(settings)), model] })
const session = await engine.openSession({ cwd, id: 's' })
for (const input of inputs.slice(0, -1)) await session.send(input)
halts = true
await session.send(inputs.at(-1))
