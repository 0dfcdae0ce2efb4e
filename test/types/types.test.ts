// Compiles the files beside this one against the built declarations, as a user's project would.
// A line that ends in `// error: WORDS` must fail with those words, and no other line may fail.
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { textOf } from 'taploop'
import { call, scriptedTurn } from 'taploop/testing'
import { expect, test } from 'vitest'
import { findPlugins, toolsIn } from '../../scripts/reference/plugins.mjs'
import { registrations } from '../../scripts/reference/session.mjs'
import { tempFolder } from '../support/fixtures.ts'
import { start } from '../support/programs.ts'
import { careful, ticket } from './careful.ts'

/** The compiler's messages, each with its place. */
async function compile(files, options) {
  const cwd = tempFolder()
  mkdirSync(join(cwd, 'node_modules'))
  const packages = { taploop: '.', zod: 'node_modules/zod', '@types': 'node_modules/@types' }
  for (const [name, path] of Object.entries(packages))
    symlinkSync(resolve(path), join(cwd, 'node_modules', name), 'junction')
  const compilerOptions = {
    ...{ module: 'nodenext', target: 'es2022', strict: true, types: ['node'], skipLibCheck: true },
    ...{ noEmit: true, allowImportingTsExtensions: true, ...options },
  }
  const project = {
    'package.json': '{ "type": "module" }',
    'tsconfig.json': JSON.stringify({ compilerOptions }),
  }
  for (const [name, text] of Object.entries({ ...files, ...project }))
    writeFileSync(join(cwd, name), text)
  const tsc = [resolve('node_modules/typescript/bin/tsc'), '--pretty', 'false']
  const { stdout, stderr, code } = await start(process.execPath, tsc, { cwd }).ended
  expect([stderr, code === 0]).toEqual(['', stdout === ''])
  return stdout
    .split(/\n(?=\S)/)
    .filter(Boolean)
    .map(text => text.replace(/\((\d+),\d+\)/, ':$1'))
}

test('mistakes are errors whose messages name them, and the right forms compile', async () => {
  const names = readdirSync('test/types').filter(name => !name.endsWith('.test.ts'))
  const files = names.sort().map(name => [name, readFileSync(`test/types/${name}`, 'utf8')])
  const expected = files.flatMap(([name, text]) =>
    text.split('\n').flatMap((line, index) => {
      const [, words] = line.trimEnd().split('// error: ')
      return words ? [{ place: `${name}:${index + 1}:`, words }] : []
    }),
  )
  const messages = await compile(Object.fromEntries(files))
  const fits = (message, { place, words }) => message.startsWith(place) && message.includes(words)
  expect(messages.filter(message => !expected.some(each => fits(message, each)))).toEqual([])
  expect(expected.filter(each => !messages.some(message => fits(message, each)))).toEqual([])
  expect(expected.length).toBeGreaterThan(25)
})

const load = path => import(/* @vite-ignore */ `../../${path}`)
// A package of the catalogue brings its own types.
const plugins = (await findPlugins(load)).filter(({ files }) =>
  files.every(({ path }) => !path.startsWith('marketplace/first-party/')),
)
const found = [...(await registrations(plugins, load)).found.values()]
const actions = found.flatMap(({ actions }) => actions.map(({ name }) => name))
const tools = [
  ...found.flatMap(({ tools }) => tools.map(({ name }) => name)),
  ...plugins.flatMap(({ files }) => toolsIn(files)),
]

/** It fails for a name that is missing, and for one too many. */
const allOf = (type, names) =>
  `({ ${[...new Set(names)].map(name => `'${name}': 1`)} }) satisfies Record<keyof import('taploop').${type}, 1>;`

test.each([
  ['taploop/plugins', { skipLibCheck: false, lib: ['es2022'] }],
  ['taploop/testing', { lib: ['es2022'] }],
  ['taploop/client', { skipLibCheck: false, lib: ['es2022', 'dom'], types: [] }],
])('%s alone types every action and built-in tool, with %j', async (entry, options) => {
  expect(actions).toEqual(expect.arrayContaining(['package.install', 'skill.list', 'cron.add']))
  const program = [`import '${entry}';`, allOf('Actions', actions), allOf('ToolInputs', tools)]
  expect(await compile({ 'main.ts': program.join('\n') }, options)).toEqual([])
})

test('taploop/contracts has every contract that adds to the types of taploop', () => {
  const read = name => readFileSync(`plugins/contracts/${name}`, 'utf8')
  const adding = readdirSync('plugins/contracts').filter(name =>
    /^declare module/m.test(read(name)),
  )
  expect(adding.filter(name => !read('index.ts').includes(`'./${name}'`))).toEqual([])
})

test('the typed plugins run', async () => {
  const { results, requests } = await scriptedTurn({
    plugins: [ticket, careful],
    settings: { permissions: { allow: ['Ticket', 'Bash'] } },
    steps: [call('Ticket', { id: 7 }), call('Bash', { command: 'echo deploy' }), 'Done.'],
  })
  expect(results.map(textOf)).toEqual(['#7', expect.stringContaining('Not now.')])
  expect(requests[0].tools.find(({ name }) => name === 'Read').description).toBe('Reads a file.')
})
