// For workloads that need a whole session of Taploop, and a model that allows for sub-agents and
// summaries. They check their own work.
import assert from 'node:assert/strict'
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { mainModel } from '../model/work.mjs'
import { startModel } from './model.mjs'

/** A workload's `sample`. Its `measure` gets what `startTaploop` needs as `own`. */
export async function withModel({ home, run }) {
  const model = await startModel()
  try {
    return (await run({ own: { url: model.url, home: join(home, 'own') } })).figures
  } finally {
    model.close()
  }
}

export const modelsAt = (url, more) => ({
  main: { ...mainModel({ protocol: 'anthropic', url }), ...more },
})

/** The whole default preset, with its log on disk. */
export async function startTaploop({ url, home }, options) {
  const { createEngine } = await import('taploop')
  const { defaultPlugins } = await import('taploop/plugins')
  return createEngine({ plugins: defaultPlugins({ home, models: modelsAt(url), ...options }) })
}

export async function finish(session, input) {
  const result = await session.send(input)
  assert.equal(result.status, 'done', result.error?.message)
  return result
}

/** How many files are below a folder with `named` in their path, and the KB of their blocks. */
export function diskOf(folder, named = '') {
  const files = readdirSync(folder, { recursive: true })
    .filter(name => name.includes(named))
    .map(name => statSync(join(folder, name)))
    .filter(stats => stats.isFile())
  return { files: files.length, kb: files.reduce((sum, { blocks }) => sum + blocks * 0.512, 0) }
}
