// Makes the .vsix from the built Taploop. Usage: npm run vsix -- [--target PLATFORM] [--out FILE]
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { build } from 'rolldown'
import { bundleView } from '../../../scripts/view.mjs'
import { filesIn, nativeFiles, runtimeFiles, targets } from './runtime.mjs'
import { writeVsix } from './vsix.mjs'

const own = 'clients/vscode'
const readJson = path => JSON.parse(readFileSync(path, 'utf8'))
const here = `${process.platform}-${process.arch}`
const { values } = parseArgs({ options: { target: { type: 'string' }, out: { type: 'string' } } })
const { target = here } = values
if (!targets.includes(target)) {
  console.error(`There is no target ${target}. Give --target one of: ${targets.join(', ')}.`)
  process.exit(2)
}

const { version } = readJson('package.json')
const { scripts: _scripts, devDependencies: _tools, ...manifest } = readJson(`${own}/package.json`)
const out = resolve(values.out ?? `taploop-${version}-${target}.vsix`)
const work = mkdtempSync(join(tmpdir(), 'taploop-vsix-'))
try {
  const built = join(work, 'built')
  await build({
    input: `${own}/extension.ts`,
    platform: 'node',
    external: /^(vscode$|taploop(\/|$)|diff$)/,
    transform: { target: 'node20' },
    output: { file: join(built, 'extension.js'), comments: false },
  })
  const folder = join(built, 'webview')
  await bundleView({ entry: `${own}/webview/main.ts`, folder, css: [`${own}/webview/page.css`] })
  await writeVsix(out, { ...manifest, version }, target, [
    ...filesIn(built, ''),
    ...filesIn(`${own}/media`, 'media/'),
    [`${own}/README.md`, 'readme.md'],
    ['LICENSE', 'LICENSE.txt'],
    ...runtimeFiles(),
    ...(await nativeFiles(target, work)),
  ])
} finally {
  rmSync(work, { recursive: true, force: true })
}
console.log(out)
