import { mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { join } from 'node:path'
import { parseAst } from 'rolldown/parseAst'
import { defaultPlugins, loadPlugins } from 'taploop/plugins'
import { afterEach, expect, test, vi } from 'vitest'
import { command, ejectedFiles } from '../../clients/cli/project/eject.ts'
import { filesIn } from '../../clients/cli/project/files.ts'
import { firstPartyPlugins, importedPackages } from '../../clients/cli/project/first-party.ts'
import { inspect } from '../../marketplace/inspect.ts'
import { entries } from '../../scripts/entries.mjs'
import { tempFolder } from '../support/fixtures.ts'
import { taploop } from '../support/programs.ts'

afterEach(() => vi.restoreAllMocks())

/** Runs the command in this process, and gives what it printed. */
async function eject(cwd, ...args) {
  vi.spyOn(process, 'cwd').mockReturnValue(cwd)
  const log = vi.spyOn(console, 'log').mockImplementation(() => {})
  expect(await command(args)).toBe(0)
  return log.mock.calls.join()
}

test('a plugin comes out as a package with its source unchanged, which says what it replaces', async () => {
  const cwd = tempFolder()
  const { code, stdout } = await taploop(['eject', 'todos'], { cwd }).ended
  expect([code, readdirSync(cwd)]).toEqual([0, ['todos']])
  expect(stdout).toContain('  cd todos\n  npm install\n  npm test\n  taploop install .\n')
  expect(filesIn(join(cwd, 'todos/src'))).toEqual(filesIn('plugins/agents/todos'))
  expect(await inspect(join(cwd, 'todos'))).toMatchObject({ name: 'my-todos', replaces: ['todos'] })
})

test("every default plugin can be ejected, as can sandbox, cron and the catalogue's code", () => {
  const builtIn = defaultPlugins().map(({ name }) => name)
  const others = [
    'sandbox',
    'cron',
    'audit-log',
    'opentelemetry',
    'recall-embeddings',
    'redact-secrets',
    'ssh-workspace',
    'teams',
  ]
  const names = firstPartyPlugins().map(({ name }) => name)
  expect(names.sort()).toEqual([...builtIn, ...others].sort())
})

/** Every string in the place of a module's name, found by a parser. */
function specifiersIn(node) {
  if (typeof node !== 'object' || !node) return []
  const own = /^(TS)?(Import|Export)/.test(node.type) && node.source?.value
  return [...(own ? [own] : []), ...Object.values(node).flatMap(specifiersIn)]
}

test.each(firstPartyPlugins())('$name declares every package that it imports', plugin => {
  const files = ejectedFiles(plugin)
  const { dependencies, devDependencies } = JSON.parse(files.get('package.json'))
  const imported = [...files]
    .filter(([path]) => path.endsWith('.ts'))
    .flatMap(([, text]) => specifiersIn(parseAst(text, { lang: 'ts' })))
    .filter(id => !id.startsWith('.') && !isBuiltin(id))
    .map(id => id.split('/', id.startsWith('@') ? 2 : 1).join('/'))
  expect(imported).toContain('taploop')
  expect(imported.filter(name => !(name in dependencies || name in devDependencies))).toEqual([])
})

test('a package that only gives types is not installed with the plugin', () => {
  const { dependencies, devDependencies } = importedPackages([
    "import type {\n  Jiti,\n} from 'jiti'\nimport type { WebSocket } from 'ws'",
    "await import('ws')\ncreateRequire(import.meta.url).resolve('@mdream/js')\nconst word = 'diff'",
  ])
  expect(Object.keys(dependencies).sort()).toEqual(['@mdream/js', 'ws'])
  expect(Object.keys(devDependencies).sort()).toEqual(['@types/ws', 'jiti'])
})

test("a package of the catalogue keeps its name, and so its options' place", async () => {
  const cwd = tempFolder()
  const printed = await eject(cwd, 'audit-log', "new/Ada's log")
  expect(printed).toContain("  cd 'new/Ada'\\''s log'\n")
  const contents = await inspect(join(cwd, "new/Ada's log"))
  expect(contents).toMatchObject({ name: 'audit-log', kind: 'plugin', replaces: [] })
})

test('the working folder is filled, and stays the folder that the shell is in', async () => {
  const cwd = join(tempFolder(), 'here')
  mkdirSync(cwd)
  const { ino } = statSync(cwd)
  await eject(cwd, 'queue', '.')
  expect(statSync(cwd).ino).toBe(ino)
  expect(readdirSync(cwd).filter(name => name.startsWith('.'))).toEqual(['.gitignore', '.npmrc'])
  expect(readFileSync(join(cwd, 'index.ts'), 'utf8')).toContain("replaces: 'queue'")
})

test.each([
  [[], 'NAME is missing. NAME is one of: access, '],
  [['todo'], /There is no plugin "todo" to eject\. NAME is one of: .* todos,/],
  [['../kit'], 'There is no plugin "../kit"'],
  [['lib'], 'There is no plugin "lib"'],
  [['code-review'], 'There is no plugin "code-review"'],
  [['todos', '--force'], 'There is no option "--force"'],
  [['todos', 'my', 'todos'], 'DIR must be one word'],
  [['todos', ''], 'DIR must be one word'],
  [['todos', 'taken'], 'is not an empty folder'],
  [['todos', 'file'], 'is not an empty folder'],
  [['todos', '.'], 'is not an empty folder'],
  [['todos', 'file/below'], /file.below/],
])('%j is refused, and nothing changes', async (words, message) => {
  const cwd = tempFolder({ 'taken/mine.txt': '', file: '' })
  await expect(eject(cwd, ...words)).rejects.toThrow(message)
  expect(readdirSync(cwd, { recursive: true }).sort()).toEqual(['file', 'taken', 'taken/mine.txt'])
})

test('--help lists the names', async () => {
  expect(await eject(tempFolder(), '--help')).toContain('permission-shell')
})

test('a loaded copy gets the very modules of the kit that the engine runs on', async () => {
  const kit = Object.keys(entries).filter(name => name.startsWith('taploop/kit'))
  const imports = kit.map((name, at) => `import * as kit${at} from '${name}'`)
  const modules = kit.map((_name, at) => `kit${at}`)
  const source = `${imports.join('\n')}\nexport default { name: 'copy', modules: [${modules}] }`
  const [plugin] = await loadPlugins(tempFolder({ 'index.ts': source }))
  for (const [at, name] of kit.entries()) {
    const own = Object.entries(await import(entries[name]))
    expect(own.filter(([key, value]) => plugin.modules[at][key] !== value)).toEqual([])
  }
})
