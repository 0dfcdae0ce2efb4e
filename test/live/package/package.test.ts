import { execFileSync } from 'node:child_process'
import {
  cpSync,
  existsSync,
  lstatSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { call } from 'taploop/testing'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { blocksIn, brokenLinks, pagesIn } from '../../support/docs.ts'
import { tempFolder } from '../../support/fixtures.ts'
import { npm, npmVariables, packInto } from '../../support/packed.ts'
import { cleanEnvironment, commitAll, start } from '../../support/programs.ts'
import { expectToFixSample, providers, testServer } from '../../support/sample-task.ts'
import { tempPrefix } from '../../support/temp-prefix.ts'
import releasedExports from './0.1.0-exports.json' with { type: 'json' }

vi.setConfig({ testTimeout: 300_000, hookTimeout: 300_000 })

function installInto(folder, ...sources) {
  writeFileSync(join(folder, 'package.json'), '{ "private": true, "type": "module" }')
  npm(folder, 'install', ...sources)
  return join(folder, 'node_modules/.bin/taploop')
}

/** What a fresh clone would hold, changes that are not yet committed included. */
function freshCopy() {
  const folder = tempFolder()
  const listed = execFileSync('git', ['ls-files', '-z', '-co', '--exclude-standard']).toString()
  for (const path of listed.split('\0').filter(existsSync)) cpSync(path, join(folder, path))
  return folder
}

/** The README and the docs as they were released, from git's history. */
function releasedDocs() {
  const folder = tempFolder()
  const release = '4c2faefb3261cea6fea535327fc21deaa5dda3ad'
  execFileSync('git', ['archive', '-o', join(folder, 'docs.tar'), release, 'README.md', 'docs'])
  execFileSync('tar', ['-xf', 'docs.tar'], { cwd: folder })
  return folder
}

/** A guide's tests import its project, so the suite `journeys` checks and runs them there. */
const samplesIn = page =>
  blocksIn(page)
    .filter(({ language, file }) => language === 'ts' && !file?.startsWith('test/'))
    .map(({ code }) => code)

describe('the packed tarball', () => {
  const app = realpathSync(mkdtempSync(tempPrefix()))
  const installed = join(app, 'node_modules/taploop')
  let command
  beforeAll(() => {
    command = installInto(app, packInto(app), '@types/node@20', 'zod@4')
  })
  afterAll(() => rmSync(app, { recursive: true, force: true }))

  test('installs at most 150 packages and 125 MB on disk, and no package twice', () => {
    const typesOnly = /node_modules\/(@types\/node|undici-types)$/
    const [, ...listed] = npm(app, 'ls', '--all', '--parseable').trim().split('\n')
    const packages = listed.filter(path => !typesOnly.test(path))
    const modules = join(app, 'node_modules')
    // Counted in blocks of 4 KB, as `du` does on ext4, so that every file system gives one answer.
    const bytes = readdirSync(modules, { recursive: true })
      .filter(path => !/^(@types|undici-types)\b/.test(path))
      .map(path => lstatSync(join(modules, path)))
      .reduce((sum, { size }) => sum + Math.ceil(size / 4096) * 4096, 0)
    console.log(`${packages.length} packages, ${(bytes / 1e6).toFixed(1)} MB on disk`)
    expect(packages).toContain(join(modules, 'taploop'))
    expect(packages.length).toBeLessThanOrEqual(150)
    expect(bytes).toBeLessThanOrEqual(125e6)
    expect(packages.filter(path => path.slice(modules.length).includes('node_modules'))).toEqual([])
  })

  test('ships every page of the manual, and whatever those link to', () => {
    expect(pagesIn(installed).sort()).toEqual(pagesIn('.').sort())
    expect(brokenLinks(installed)).toEqual([])
  })

  test('ships only the declarations that an entry leads to', () => {
    const shipped = path => existsSync(join(app, 'node_modules/taploop/dist', path))
    expect(shipped('kernel/index.d.ts')).toBe(true)
    expect(shipped('model-local/index.d.ts')).toBe(true)
    expect(shipped('clients/cli/main.d.ts')).toBe(false)
  })

  test.each(providers)('fixes a failing test in a git repository over %s', async provider => {
    await expectToFixSample([command], provider)
  })

  test("runs the manual's first program, which prints what the page says and exits", async () => {
    const blocks = blocksIn(join(installed, 'docs/getting-started/library.md'))
    writeFileSync(join(app, 'first.js'), blocks.find(({ file }) => file === 'main.ts').code)
    const stdout = blocks.find(({ language }) => language === 'text').code
    const env = cleanEnvironment()
    const ran = await start(process.execPath, ['first.js'], { cwd: app, env }).ended
    expect({ ...ran, stdout: ran.stdout.trim() }).toEqual({
      code: 0,
      stdout: stdout.trim(),
      stderr: '',
    })
    expect(existsSync(join(app, 'hello.txt'))).toBe(true)
  })

  /** What TypeScript says of these files, by name, in a project that has the package. */
  async function typeCheck(files) {
    const folder = mkdtempSync(join(app, 'samples-'))
    for (const [name, code] of files) writeFileSync(join(folder, name), code)
    const compilerOptions = { module: 'nodenext', strict: true, noEmit: true, types: ['node'] }
    writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }))
    const tsc = resolve('node_modules/typescript/bin/tsc')
    return start(process.execPath, [tsc], { cwd: folder }).ended
  }

  test.each([
    ['the docs', () => installed],
    ['the docs of 0.1.0', releasedDocs],
  ])('has types that every sample in %s checks against', async (_, checkout) => {
    const root = checkout()
    const samples = pagesIn(root)
      // The web app's samples are its template's files, which the suite `journeys` checks.
      .filter(page => page !== 'docs/guides/web-app.md')
      .flatMap(page =>
        samplesIn(join(root, page)).map((code, index) => [
          `${page.replace(/\W/g, '-')}-${index + 1}.ts`,
          code,
        ]),
      )
    expect(samples.map(([name]) => name)).toContain('docs-guides-hook-plugin-md-1.ts')
    expect(await typeCheck(samples)).toMatchObject({ stdout: '', code: 0 })
  })

  test('ships the recipes, which check against its types and load from where they lie', async () => {
    const names = readdirSync('recipes')
    const pathOf = name => `node_modules/taploop/recipes/${name}`
    const files = names.map(name => [name, readFileSync(join(app, pathOf(name)), 'utf8')])
    expect(await typeCheck(files)).toMatchObject({ stdout: '', code: 0 })
    const server = await testServer([call('Checklist', { action: 'add', text: 'a' }), 'Added.'])
    const env = cleanEnvironment({ ANTHROPIC_API_KEY: 'dummy', ANTHROPIC_BASE_URL: server.url })
    const flags = names.flatMap(name => ['--plugin', pathOf(name)])
    const ran = await start(command, ['run', ...flags, 'Plan'], { cwd: app, env }).ended
    expect(ran, ran.stderr).toMatchObject({ code: 0, stdout: 'Added.\n' })
    expect(JSON.stringify(server.requests[1].body)).toContain('1. [ ] a')
  })

  test('exports every name that 0.1.0 exported and its docs show', async () => {
    const entries = Object.entries(releasedExports)
    const files = entries.map(([entry, { values, types }], index) => [
      `entry-${index}.ts`,
      `export type { ${[...values, ...types].join(', ')} } from '${entry}'`,
    ])
    expect(await typeCheck(files)).toMatchObject({ stdout: '', code: 0 })
    const imports = entries.map(([entry, { values }]) => `export { ${values} } from '${entry}'`)
    for (const code of imports) {
      const ran = start(process.execPath, ['--input-type=module', '-e', code], { cwd: app })
      expect(await ran.ended).toMatchObject({ stderr: '', code: 0 })
    }
  })

  // It comes last, since it adds to the install.
  test('says how to install the Feishu channel, which then loads', async () => {
    const program = `import { feishu } from 'taploop/gateway'
      const options = { appId: 'a', appSecret: 'b', encryptKey: 'c', verificationToken: 'd' }
      console.log(await feishu(options).then(({ start }) => typeof start, ({ message }) => message))`
    writeFileSync(join(app, 'feishu.js'), program)
    const run = () => start(process.execPath, ['feishu.js'], { cwd: app, env: cleanEnvironment() })
    const [, folder] = /npm install --install-links "(.*)"/.exec((await run().ended).stdout)
    npm(app, 'install', '--install-links', folder)
    expect(await run().ended).toMatchObject({ code: 0, stdout: 'function\n' })
  })
})

test('an install from a git URL builds itself and works', async () => {
  const url = `git+${pathToFileURL(commitAll(freshCopy()))}`
  await expectToFixSample([installInto(tempFolder(), url)], 'anthropic')
})

test('npm start works as the first thing typed in a fresh clone', async () => {
  const env = cleanEnvironment(npmVariables())
  const { code, stderr } = await start('npm', ['start'], { cwd: freshCopy(), env }).ended
  expect(code, stderr).toBe(0)
  for (const words of ['SCRIPTED model', "sample's tests pass", 'ANTHROPIC_API_KEY'])
    expect(stderr).toContain(words)
})
