// Taploop finds its catalogue, ripgrep and some libraries by name at run time, so it is laid out as
// npm would install it. Each function lists pairs: a file here, and its path in the extension.
import { execSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { extract } from 'tar'

const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'))

/** The platforms that both VS Code and ripgrep are built for. */
export const targets = ['linux', 'darwin', 'win32'].flatMap(os => [`${os}-x64`, `${os}-arm64`])

/** The files in a folder, but not the packages that are nested in it. */
export function filesIn(folder, prefix) {
  return readdirSync(folder, { withFileTypes: true }).flatMap(entry => {
    const [path, name] = [join(folder, entry.name), prefix + entry.name]
    if (!entry.isDirectory()) return [[path, name]]
    return entry.name === 'node_modules' ? [] : filesIn(path, `${name}/`)
  })
}

const isRun = ([path]) => /(licen[cs]e|notice)[^\\/]*$/i.test(path) || !/\.(md|[cm]?ts)$/.test(path)

/** Taploop and its dependencies as they are locked, less types, source maps and manuals. */
export function runtimeFiles() {
  const libraries = Object.entries(packages)
    .filter(([path, { dev, os }]) => path !== '' && !dev && !os)
    .flatMap(([path]) => filesIn(path, `${path}/`))
  return [
    ['package.json', 'node_modules/taploop/package.json'],
    ...filesIn('dist', 'node_modules/taploop/dist/').filter(([path]) => !path.endsWith('.d.ts')),
    ...libraries.filter(isRun).filter(([path]) => !/\.(map|d\.[cm]?ts)$/.test(path)),
  ]
}

/** The packages that are built for one platform. Windows has no extended attributes. */
export async function nativeFiles(target, work) {
  const xattr = { linux: `${target}-gnu`, darwin: target }[target.split('-')[0]]
  const names = [`@vscode/ripgrep-${target}`, ...(xattr ? [`@napi-rs/xattr-${xattr}`] : [])]
  const files = await Promise.all(names.map(name => filesOf(name, mkdtempSync(join(work, 'npm-')))))
  return files.flat()
}

/** The one that is installed, or else the locked version from the registry. */
async function filesOf(name, work) {
  const path = `node_modules/${name}`
  if (existsSync(path)) return filesIn(path, `${path}/`)
  const { version, integrity } = packages[path]
  const file = join(
    work,
    `${execSync(`npm pack --silent ${name}@${version}`, { cwd: work })}`.trim(),
  )
  const found = `sha512-${createHash('sha512').update(readFileSync(file)).digest('base64')}`
  if (found !== integrity) throw new Error(`${name} is not what the lock file pins.`)
  await extract({ file, cwd: work })
  return filesIn(join(work, 'package'), `${path}/`)
}
