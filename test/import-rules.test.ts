import { readdirSync, readFileSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { posix } from 'node:path'
import { expect, test } from 'vitest'
import { entries } from '../scripts/entries.mjs'

const { dependencies, devDependencies, inlinedDependencies } = JSON.parse(
  readFileSync('package.json', 'utf8'),
)

const sources = ['kernel', 'plugins', 'marketplace', 'server', 'clients', 'test/kit'].flatMap(
  folder =>
    readdirSync(folder, { recursive: true })
      .map(name => `${folder}/${name.replaceAll('\\', '/')}`)
      .filter(path => /\.tsx?$/.test(path) && !path.includes('node_modules'))
      .map(path => ({ path, text: readFileSync(path, 'utf8') })),
)

/** Each import as a package name or a path from the root, and whether it costs load time. */
const imports = sources.flatMap(({ path, text }) =>
  [
    ...text.matchAll(/^(?:import|export) (type )?(?:[^'=(]*? from )?'([^']+)'/gms),
    ...text.matchAll(/\b(import)\('([^']+)'\)/g),
  ].map(([, lazy, target]) => ({
    from: path,
    to: target.startsWith('.') ? posix.join(posix.dirname(path), target) : target,
    local: target.startsWith('.'),
    eager: !lazy,
  })),
)

const under = (path, ...folders) => folders.some(folder => path.startsWith(`${folder}/`))
const offenders = (folder, allowed) =>
  imports
    .filter(edge => under(edge.from, folder) && !isBuiltin(edge.to) && !allowed(edge))
    .map(({ from, to }) => `${from} imports ${to}`)
const packageOf = target => target.split('/', target.startsWith('@') ? 2 : 1).join('/')
const isDependency = ({ to, local }) =>
  !local && [...Object.keys(dependencies), ...inlinedDependencies].includes(packageOf(to))

test('the scan finds static, type and dynamic imports', () => {
  expect(imports).toContainEqual({
    from: 'kernel/rules.ts',
    to: 'tapable',
    local: false,
    eager: true,
  })
  expect(imports.some(({ from }) => from.endsWith('.tsx'))).toBe(true)
  expect(imports.find(({ to }) => to === 'jiti').eager).toBe(false)
  expect(imports.find(({ to }) => to === 'kernel/types/hooks.ts').eager).toBe(false)
})

test('the kernel imports tapable, and nothing that reaches a file, process or network', () => {
  expect(offenders('kernel', ({ to }) => to === 'tapable' || under(to, 'kernel'))).toEqual([])
  const builtins = imports.filter(({ from, to }) => under(from, 'kernel') && isBuiltin(to))
  expect(builtins.filter(({ to }) => !/^node:(crypto|events|util)$/.test(to))).toEqual([])
})

test('a plugin imports only its own files, entries that the package exports, and packages', () => {
  const allowed = edge => {
    const { from, to } = edge
    if (/^taploop(\/kit(\/.*)?)?$/.test(to) || isDependency(edge)) return true
    // A package of its own, and the loader, which hands this entry to the code that it loads.
    if (to === 'taploop/plugins') return under(from, 'plugins/models/local') || !edge.eager
    if (under(from, 'plugins/kit')) return under(to, 'plugins/kit', 'plugins/contracts')
    // Above a plugin's own folder there are only the preset and lists of exports.
    return under(to, posix.dirname(from).split('/', 3).join('/'))
  }
  expect(offenders('plugins', allowed)).toEqual([])
})

test('the marketplace, a client and the test kit use only what the package exports', () => {
  for (const folder of ['marketplace', 'server', 'clients', 'test/kit']) {
    const own = from => from.split('/', /^(marketplace|server)$/.test(folder) ? 1 : 2).join('/')
    const allowed = edge =>
      under(edge.from, 'marketplace/first-party') ||
      packageOf(edge.to) === 'taploop' ||
      isDependency(edge) ||
      (under(edge.from, 'clients') && under(edge.to, 'clients/common/conversation')) ||
      (under(edge.from, 'clients/vscode/webview') && edge.to === 'clients/common/view/index.ts') ||
      // Pages are bundled with their libraries.
      (under(edge.from, 'clients/common/view') &&
        /^(preact|markdown-it)$/.test(packageOf(edge.to))) ||
      (under(edge.from, 'clients/web/page') &&
        (packageOf(edge.to) === 'preact' || edge.to === 'clients/common/view/index.ts')) ||
      // A package of its own, with dependencies of its own.
      (under(edge.from, 'server/cluster') && edge.to.startsWith('@temporalio/')) ||
      // The extension's logic runs, and is tested, without the editor.
      (edge.to === 'vscode' && /^clients\/vscode\/(editor\/|extension\.ts)/.test(edge.from)) ||
      // The terminal is one of the command's faces, and shares its flags and settings.
      (under(edge.from, 'clients/cli/terminal') && under(edge.to, 'clients/cli')) ||
      (edge.from === 'clients/cli/main.ts' &&
        under(edge.to, 'clients/cli/terminal') &&
        !edge.eager) ||
      // The server for editors is a face of the command too.
      (under(edge.from, 'clients/cli/acp') && under(edge.to, 'clients/cli')) ||
      (edge.from === 'clients/cli/main.ts' && under(edge.to, 'clients/cli/acp') && !edge.eager) ||
      (under(edge.to, own(edge.from)) && !under(edge.to, 'marketplace/first-party'))
    expect(offenders(folder, allowed)).toEqual([])
  }
})

test('the conversation runs anywhere: it imports only types from outside its folder', () => {
  const own = 'clients/common/conversation'
  const outside = imports.filter(({ from, to }) => under(from, own) && !under(to, own))
  expect(outside.filter(({ eager }) => eager)).toEqual([])
})

test('a catalogue entry uses the public API, its own folder, and packages that it bundles', () => {
  const allowed = ({ from, to, local, eager }) => {
    if (local) return under(to, posix.dirname(from))
    if (to === 'taploop' || to === 'taploop/plugins') return true
    return packageOf(to) in devDependencies && (!eager || from.endsWith('/libraries.ts'))
  }
  expect(offenders('marketplace/first-party', allowed)).toEqual([])
})

test('large packages load on first use', () => {
  const loaded = new Set(['kernel/index.ts', 'plugins/index.ts', 'clients/cli/run/index.ts'])
  for (const file of loaded) {
    for (const { from, to, eager } of imports)
      if (from === file && eager) loaded.add(entries[to] ? posix.relative('.', entries[to]) : to)
  }
  const large = [
    '@anthropic-ai/sdk',
    'openai',
    'https-proxy-agent',
    'jiti',
    'diff',
    'unbash',
    '@mdream/js',
    '@modelcontextprotocol/sdk',
    'gray-matter',
    '@earendil-works/pi-tui',
    '@exodus/bytes',
  ]
  expect([...loaded].filter(target => large.includes(packageOf(target)))).toEqual([])
})

test("the library reads no variable, home folder or working folder of the process's", () => {
  const ambient = /process\.(env|cwd)\b|\bhomedir\(/
  const code = text => text.replace(/^\s*(\/\/|\/?\*).*$/gm, '')
  const readers = sources.filter(
    ({ path, text }) => !under(path, 'clients', 'server') && ambient.test(code(text)),
  )
  expect(readers.map(({ path }) => path)).toEqual([])
})
