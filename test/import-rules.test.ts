import { readdirSync, readFileSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { posix, relative } from 'node:path'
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
const packageOf = target => target.split('/', target.startsWith('@') ? 2 : 1).join('/')
const entryFiles = Object.fromEntries(
  Object.entries(entries).map(([name, file]) => [name, relative('.', file).replaceAll('\\', '/')]),
)

/** Code may import the entries of its own layer, and of those before it. */
const layers = ['kernel', 'plugins', 'marketplace', 'server', 'clients', 'test']
const layerOf = path => layers.indexOf(path.split('/')[0])

const installed = [...Object.keys(dependencies), ...inlinedDependencies]
const bundled = [...Object.keys(devDependencies), '@opentelemetry/api']
const common = ['clients/common']
const page = ['preact', 'markdown-it']

/**
 * A file is in the first part that it lies under, where `*` is any one folder. Besides entries, it
 * may import the files of that part, and the folders and packages that are listed.
 */
const parts = [
  ['kernel', [], ['tapable']],
  ['plugins/contracts', [], []],
  ['plugins/kit', ['plugins/contracts'], installed],
  // Only for the types of their events.
  ['plugins/models/anthropic', [], ['@anthropic-ai/sdk']],
  ['plugins/models/openai', [], ['openai']],
  ['plugins/models/lib', [], [...installed, '@earendil-works/pi-ai']],
  ['plugins/*/*', [], installed],
  ['plugins', ['plugins'], []],
  ['marketplace/first-party/*', [], bundled],
  ['marketplace', [], installed],
  ['server/cluster', [], [...installed, '@temporalio']],
  ['server', [], installed],
  ['clients/gateway/feishu', ['clients/gateway'], ['@larksuiteoapi']],
  ['clients/common/wording', [], []],
  ['clients/common/conversation', ['clients/common/wording'], []],
  ['clients/common/view', common, page],
  ['clients/web/page', ['clients/web', ...common], page],
  ['clients/vscode/core', common, installed],
  ['clients/vscode', ['clients/vscode/core', ...common], [...installed, 'vscode']],
  ['clients/gateway', common, [...installed, '@grammyjs/types']],
  ['clients/*', common, installed],
  ['test/kit', [], installed],
].map(([part, folders, packages]) => ({
  pattern: new RegExp(`^${part.replaceAll('*', '[^/]+')}(?=/)`),
  folders,
  packages,
}))

const rowOf = path => parts.find(({ pattern }) => pattern.test(path))
const partOf = path => rowOf(path)?.pattern.exec(path)[0]

function isAllowed({ from, to, local }) {
  const { folders, packages } = rowOf(from)
  if (local) return partOf(to) === partOf(from) || under(to, ...folders)
  if (to in entryFiles) return layerOf(entryFiles[to]) <= layerOf(from)
  return isBuiltin(to) || packages.some(name => under(`${to}/`, name))
}

const listed = edges => edges.map(({ from, to }) => `${from} imports ${to}`)

test('the scan finds static, type and dynamic imports', () => {
  expect(imports).toContainEqual({
    from: 'kernel/kinds.ts',
    to: 'tapable',
    local: false,
    eager: true,
  })
  expect(imports.some(({ from }) => from.endsWith('.tsx'))).toBe(true)
  expect(imports.find(({ to }) => to === 'jiti').eager).toBe(false)
  expect(imports.find(({ to }) => to === 'kernel/types/hooks.ts').eager).toBe(false)
})

test('each part imports only what the table lets it', () => {
  expect(listed(imports.filter(edge => !isAllowed(edge)))).toEqual([])
})

test.each([
  ['kernel/loop.ts', 'taploop/kit'],
  ['plugins/agents/todos/index.ts', 'plugins/agents/subagents/index.ts'],
  ['marketplace/index.ts', 'taploop/server'],
  ['marketplace/index.ts', 'marketplace/first-party/review/index.ts'],
  ['server/api.ts', 'taploop/client'],
  ['clients/cli/main.ts', 'server/index.ts'],
  ['clients/cli/main.ts', 'clients/gateway/index.ts'],
  ['clients/vscode/core/bridge.ts', 'vscode'],
])('the table does not let %s import %s', (from, to) => {
  expect(isAllowed({ from, to, local: to.endsWith('.ts') })).toBe(false)
})

test('the kernel imports nothing that reaches a file, process or network', () => {
  const builtins = imports.filter(({ from, to }) => under(from, 'kernel') && isBuiltin(to))
  expect(listed(builtins.filter(({ to }) => !/^node:(crypto|events|util)$/.test(to)))).toEqual([])
})

test('the conversation and its wording run anywhere: from outside they import only types', () => {
  const own = ['clients/common/conversation', 'clients/common/wording']
  const outside = imports.filter(({ from, local }) => under(from, ...own) && !local)
  expect(listed(outside.filter(({ eager }) => eager))).toEqual([])
})

test("the command's folders import each other one way", () => {
  const order = ['commands', 'io', 'setup', 'first-run', 'run']
  const folderOf = path => path.split('/')[2]
  // The rest are commands, which only `main.ts` imports.
  const rank = path => (order.includes(folderOf(path)) ? order.indexOf(folderOf(path)) : Infinity)
  const across = imports.filter(
    ({ from, to }) =>
      under(from, 'clients/cli') && under(to, 'clients/cli') && folderOf(from) !== folderOf(to),
  )
  const against = across.filter(({ from, to }) => rank(to) >= rank(from))
  expect(listed(against.filter(({ from }) => from !== 'clients/cli/main.ts'))).toEqual([])
})

test('a catalogue entry uses the stable API, and loads what it bundles on first use', () => {
  const outside = imports.filter(
    ({ from, to, local }) => under(from, 'marketplace/first-party') && !local && !isBuiltin(to),
  )
  const isFine = ({ from, to, eager }) =>
    to in entries
      ? /^taploop(\/plugins|\/kit)?$/.test(to)
      : !eager || from.endsWith('/libraries.ts')
  expect(listed(outside.filter(edge => !isFine(edge)))).toEqual([])
})

test('a recipe imports only what is there wherever it is copied', () => {
  const targets = readdirSync('recipes').flatMap(name =>
    readFileSync(`recipes/${name}`, 'utf8').match(/(?<= from ')[^']+(?='$)/gm),
  )
  expect(targets.filter(to => !/^(node:.+|taploop(\/kit)?)$/.test(to))).toEqual([])
})

test('large packages load on first use', () => {
  const loaded = new Set(['kernel/index.ts', 'plugins/index.ts', 'clients/cli/run/index.ts'])
  for (const file of loaded) {
    for (const { from, to, eager } of imports)
      if (from === file && eager) loaded.add(entryFiles[to] ?? to)
  }
  const large = [
    '@anthropic-ai/sdk',
    'openai',
    'https-proxy-agent',
    'ipaddr.js',
    'marked',
    'jiti',
    'diff',
    'unbash',
    '@mdream/js',
    'unpdf',
    '@silvia-odwyer/photon-node',
    '@modelcontextprotocol/client',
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
