// Writes each folder of marketplace/first-party/ as a package that needs no install step.
// They go to dist/catalogue/, or to the folder that is given as an argument.
import { createHash } from 'node:crypto'
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'rolldown'
import { noticesOf, packagesOf } from './notices.mjs'

const root = fileURLToPath(new URL('..', import.meta.url))
const sources = join(root, 'marketplace/first-party')
const target = resolve(process.argv[2] ?? join(root, 'dist/catalogue'))
const readJson = path => JSON.parse(readFileSync(path, 'utf8'))
const writeJson = (path, value) => writeFileSync(path, `${JSON.stringify(value, null, 2)}\n`)
const { license } = readJson(join(root, 'package.json'))

async function bundle(input, options, output) {
  const common = { input, cwd: root, platform: 'node', tsconfig: false, write: false }
  const built = await build({ ...common, ...options, output: { codeSplitting: false, ...output } })
  return built.output[0]
}

/** Only secretlint's rule for .p12 files loads this megabyte, and that rule is never run. */
const withoutForge = {
  name: 'without-forge',
  resolveId: (_source, importer = '', { kind }) =>
    kind === 'dynamic-import' && importer.includes('@secretlint') ? false : null,
}

/**
 * Bundles what `libraries.ts` exports, and returns a module to stand in for it. The loader would
 * transpile an imported file at every start, so Node itself is made to load this one. Node keeps a
 * file for good, so its name changes with its contents.
 */
async function writeLibraries(path, folder) {
  const { code, exports, modules } = await bundle(
    path,
    { plugins: [withoutForge], resolve: { mainFields: ['module', 'main'] } },
    { format: 'cjs', minify: true },
  )
  const file = `libraries-${createHash('sha256').update(code).digest('hex').slice(0, 8)}.cjs`
  writeFileSync(join(folder, file), code)
  writeFileSync(join(folder, 'THIRD-PARTY-NOTICES.txt'), noticesOf(Object.keys(modules)))
  // An install leaves these alone, and `npm audit` can check them.
  const bundled = packagesOf(Object.keys(modules)).map(([, { name, version }]) => [name, version])
  const manifest = join(folder, 'package.json')
  writeJson(manifest, { ...readJson(manifest), devDependencies: Object.fromEntries(bundled) })
  return `import { createRequire } from 'node:module'
export const { ${exports} } = createRequire(import.meta.url)('./${file}')`
}

async function writeEntry(name) {
  const [source, folder] = [join(sources, name), join(target, name)]
  rmSync(folder, { recursive: true, force: true })
  cpSync(source, folder, { recursive: true, filter: path => !path.endsWith('.ts') })
  const isCode = existsSync(join(source, 'index.ts'))
  const manifest = { ...readJson(join(source, 'package.json')), license }
  if (isCode) manifest.main = 'index.js'
  writeJson(join(folder, 'package.json'), manifest)
  if (!isCode) return

  const libraries = join(source, 'libraries.ts')
  const standIn = {
    name: 'libraries',
    load: id => (id === libraries ? writeLibraries(id, folder) : null),
  }
  const { code, modules } = await bundle(join(source, 'index.ts'), {
    external: [/^taploop(\/|$)/],
    plugins: [standIn],
  })
  // It would be bundled without its notice.
  const stray = Object.keys(modules).find(id => id.replace(root, '').includes('node_modules'))
  if (stray) throw new Error(`${name} must import ${stray} through its libraries.ts.`)
  writeFileSync(join(folder, 'index.js'), code)
}

await Promise.all(readdirSync(sources).map(writeEntry))
