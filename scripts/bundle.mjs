// Joins the sources into a few files in dist/, since Node spends more on finding and reading
// hundreds of modules than on running them. A package in `dependencies` stays outside. One in
// `inlinedDependencies` is joined in, and so must neither talk to a network nor parse hostile input.
import { readFileSync, writeFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { createJiti } from 'jiti'
import { build } from 'rolldown'
import { buildAddOns } from './add-ons.mjs'
import { bundleable } from './bundleable/index.mjs'
import { noticesOf, packagesOf } from './notices.mjs'
import { buildWebPage } from './web.mjs'

const manifest = JSON.parse(readFileSync('package.json', 'utf8'))
const published = [manifest.bin.taploop, ...Object.values(manifest.exports).map(e => e.default)]
const names = [...published.filter(Boolean), './dist/clients/cli/setup/settings.js'].map(path =>
  path.replace(/^(\.\/)?dist\/|\.js$/g, ''),
)
const packageOf = id => id.split('/', id.startsWith('@') ? 2 : 1).join('/')
// Each of these, with all that it imports at once, is one file however many others share a part.
const groups = ['kernel', 'plugins'].map((name, index) => ({
  name,
  priority: 2 - index,
  test: id => resolve(id) === resolve(name, 'index.ts'),
}))

// To import a built-in module, Node reads all its properties, and so loads all its lazy parts.
const builtInsAsTheyAre = {
  name: 'built-ins',
  renderChunk: code =>
    code.replace(
      /^import (\{.*\}) from ("node:.*");$/gm,
      (_, named, id) =>
        `const ${named.replaceAll(' as ', ': ')} = process.getBuiltinModule(${id});`,
    ),
}

// The client runs in browsers, so it has its own copy of what would lie in the kernel's file.
const streamCopy = resolve('clients/sdk/stream-copy.ts')
const clientsOwnStream = {
  name: 'client-stream',
  resolveId: (id, importer) =>
    id === 'taploop/stream' && /clients[\\/]sdk/.test(importer) ? streamCopy : null,
  load: id => (id === streamCopy ? readFileSync('kernel/stream.ts', 'utf8') : null),
}

// Only the finished table is shipped, and the package that it comes from gets its credit.
const modelTable = resolve('plugins/models/lib/known-models.ts')
const modelSource = resolve('node_modules/@earendil-works/pi-ai/package.json')
const finishedModelTable = {
  name: 'known-models',
  async load(id) {
    if (resolve(id) !== modelTable) return null
    const { knownModels } = await createJiti(import.meta.url).import(id)
    return `export const knownModels = JSON.parse(${JSON.stringify(JSON.stringify(knownModels))})`
  },
}

const isDependency = id => packageOf(id) in manifest.dependencies

const { output } = await build({
  input: Object.fromEntries(names.map(name => [name, `${name}.ts`])),
  platform: 'node',
  plugins: [builtInsAsTheyAre, clientsOwnStream, finishedModelTable, bundleable(isDependency)],
  external: isDependency,
  resolve: { mainFields: ['module', 'main'] },
  // The loader's import of `taploop/plugins` is dynamic to avoid a cycle, not to split anything.
  checks: { ineffectiveDynamicImport: false },
  transform: { target: 'node20' },
  output: {
    dir: 'dist',
    chunkFileNames: 'chunks/[name]-[hash].js',
    comments: false,
    codeSplitting: { groups },
    // One other character would make V8 hold the whole file at two bytes a character.
    charset: 'ascii',
  },
})
const modules = output.flatMap(file => file.moduleIds ?? [])
for (const [, { name }] of packagesOf(modules))
  if (!manifest.inlinedDependencies.includes(name))
    throw new Error(`dist/ would hide ${name} from npm audit. Add it to "dependencies".`)
writeFileSync('dist/THIRD-PARTY-NOTICES.txt', noticesOf([...modules, modelSource]))
await buildWebPage()
await buildAddOns()
