// The catalogue's package recall-embeddings, with its library and its model, in .cache/.
import { cpSync, lstatSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, unlinkSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { npm, root } from '../harness/install.mjs'
import { resumed } from './replay.mjs'

const folder = join(root, '.cache/bench/recall-embeddings')

/** The plugin, with time for every passage. */
export async function embeddings() {
  const { default: plugin } = await import(pathToFileURL(join(folder, 'index.js')).href)
  return plugin({ home: folder, maxMs: 600_000 })
}

/** The measured process has a scrubbed environment, so the model is fetched here. */
export async function installEmbeddings() {
  mkdirSync(folder, { recursive: true })
  cpSync(join(root, 'dist/catalogue/recall-embeddings'), folder, { recursive: true })
  const taploop = join(folder, 'node_modules/taploop')
  // A cache may come from another checkout.
  if (lstatSync(taploop, { throwIfNoEntry: false })) unlinkSync(taploop)
  else npm(folder, 'install --ignore-scripts --no-audit --no-fund')
  symlinkSync(root, taploop, 'junction')
  const home = mkdtempSync(join(tmpdir(), 'taploop-bench-'))
  const { search, close } = await resumed([], {
    home,
    project: home,
    plugins: [await embeddings()],
  })
  await search('Any')
    .finally(close)
    .finally(() => rmSync(home, { recursive: true }))
}
