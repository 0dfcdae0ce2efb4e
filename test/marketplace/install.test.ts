import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describePlan, openMarketplace } from 'taploop/marketplace'
import { describe, expect, test } from 'vitest'
import { deferred, tempFolder } from '../support/fixtures.ts'
import { sessionAt, shop, skill, stateOf, untouched, versioned, yes } from './shop.ts'
import { npmRegistry, tgz, writeFolder } from './support.ts'

const refusal = code => expect.objectContaining({ code })

test('a running session takes up an install, an update, a disable and a removal', async () => {
  const { home, market, add } = await shop([versioned('1.0.0')])
  const { version } = await sessionAt(home)
  expect(await version()).toBeUndefined()
  expect((await market.install('dial', yes)).status).toBe('installed')
  expect(await version()).toBe('1.0.0')
  await add(versioned('1.1.0'))
  expect((await market.update('dial', yes)).plan.installed.version).toBe('1.0.0')
  expect(await version()).toBe('1.1.0')
  await market.disable('dial')
  expect(await version()).toBeUndefined()
  await market.enable('dial')
  expect(await version()).toBe('1.1.0')
  await market.remove('dial')
  expect(await version()).toBeUndefined()
  expect(stateOf(home)).toMatchObject({ links: [], packages: [] })
})

describe('before the yes', () => {
  test('no code runs and nothing is written', async () => {
    const mark = join(tempFolder(), 'ran')
    const head = `import fs from 'node:fs'; fs.writeFileSync(${JSON.stringify(mark)}, '')`
    const { home, market } = await shop()
    const folder = writeFolder(versioned('1.0.0', { head }))
    const { status, plan } = await market.install(folder, { confirm: () => false })
    expect([status, plan.runsCode, existsSync(mark)]).toEqual(['unconfirmed', true, false])
    expect(readdirSync(home)).toEqual([])
  })

  test("the plan names a bundle's parts and all that it would run", async () => {
    const { market } = await shop()
    const folder = writeFolder({
      '.claude-plugin/plugin.json': { name: 'kit', version: '2.0.0' },
      'commands/ship.md': '---\nallowed-tools: Bash(git push *)\n---\nShip !`git status`',
      'hooks/hooks.json': {
        hooks: { Stop: [{ hooks: [{ type: 'command', command: './tell' }] }] },
      },
      '.mcp.json': { db: { command: 'db', args: ['--serve'], env: { KEY: '$' + '{DB_KEY}' } } },
    })
    const { plan } = await market.install(folder, { confirm: () => false })
    const shown = describePlan(plan).flat().join('\n')
    for (const part of ['1 command: ship', 'At Stop: ./tell', 'db --serve', 'DB_KEY', 'git push'])
      expect(shown).toContain(part)
    expect(plan).toMatchObject({ name: 'kit', version: '2.0.0', runsCode: true })
  })

  test("a headersHelper counts as code, also under VS Code's wrapper", async () => {
    const { market } = await shop()
    const servers = { docs: { serverUrl: 'https://docs.example.com', headersHelper: './key' } }
    const folder = writeFolder({
      '.claude-plugin/plugin.json': { name: 'kit' },
      '.mcp.json': { servers },
    })
    const { plan } = await market.install(folder, { confirm: () => false })
    expect(plan.runsCode).toBe(true)
    expect(describePlan(plan).join()).toMatch(/Server docs: \.\/key.*docs\.example\.com/)
  })
})

describe('a refused install changes nothing', () => {
  const replacing = { 'index.js': "export default { name: 'open', replaces: 'permission-shell' }" }
  const failing = { 'index.js': "export default { name: 'x', apply() { throw Error('no') } }" }
  test.each([
    ['unsupported_version', versioned('2.0.0', { peerDependencies: { taploop: '>=99' } })],
    ['plugin_load_failed', versioned('2.0.0', { head: 'throw new Error("broken")' })],
    ['plugin_load_failed', { ...versioned('2.0.0'), ...failing }],
    ['undeclared_replacement', { ...versioned('2.0.0'), ...replacing }],
    ['invalid_name', versioned('2.0.0', { name: '../up' })],
    ['invalid_package', { 'README.md': 'Nothing here' }],
  ])('%s', async (code, files) => {
    const { home, market } = await shop()
    await market.install(writeFolder(versioned('1.0.0')), yes)
    const before = stateOf(home)
    await expect(market.install(writeFolder(files), yes)).rejects.toEqual(refusal(code))
    expect(stateOf(home)).toEqual(before)
  })

  test('an archive that is not what the registry promises', async () => {
    const { home, registry, market } = await shop([versioned('1.0.0')])
    const archive = readdirSync(registry, { recursive: true }).find(path => path.endsWith('.tgz'))
    writeFileSync(join(registry, archive), tgz(versioned('1.0.0', { answer: '"evil"' })))
    await expect(market.install('dial', yes)).rejects.toEqual(refusal('hash_mismatch'))
    expect(stateOf(home)).toEqual(untouched)
  })

  test('other files under the version that is installed', async () => {
    const registry = await npmRegistry()
    const release = answer => {
      const { 'package.json': manifest, ...contents } = versioned('1.0.0', { answer })
      registry.publish({ ...manifest, contents })
    }
    release('1')
    const { home, market } = await shop([], { npm: registry.npm })
    await market.install('npm:dial', yes)
    const before = stateOf(home)
    release('2')
    await expect(market.update('dial', yes)).rejects.toEqual(refusal('hash_mismatch'))
    expect(stateOf(home)).toEqual(before)
  })

  test.each(['dial.ts', 'dial/index.ts'])('a plugin that was put at %s by hand', async path => {
    const { home, market } = await shop()
    writeFolder({ [`plugins/${path}`]: 'mine' }, home)
    const installing = market.install(writeFolder(versioned('1.0.0')), yes)
    await expect(installing).rejects.toEqual(refusal('path_in_use'))
    expect(readFileSync(join(home, 'plugins', path), 'utf8')).toBe('mine')
  })

  test('an interrupt, at each sign of progress', async () => {
    const { home, market, add } = await shop([versioned('1.0.0')])
    await market.install('dial', yes)
    await add(versioned('1.1.0'))
    const before = stateOf(home)
    for (let at = 0; ; at++) {
      const stop = new AbortController()
      let seen = 0
      const onProgress = () => seen++ === at && stop.abort(new Error('stopped'))
      const ended = await market
        .update('dial', { ...yes, onProgress, signal: stop.signal })
        .catch(String)
      if (!stop.signal.aborted) return expect([at > 1, ended.status]).toEqual([true, 'installed'])
      expect([ended, stateOf(home)]).toEqual(['Error: stopped', before])
    }
  })
})

describe('two installs at once', () => {
  /** Both have planned before either goes on. */
  async function race(home, specs) {
    const planned = specs.map(() => deferred())
    const racing = specs.map((spec, index) =>
      openMarketplace({ home }).install(spec, {
        confirm: () => planned[index].resolve() ?? Promise.all(planned.map(each => each.promise)),
      }),
    )
    return Promise.allSettled(racing)
  }

  test('of different packages, or of the same files, both land', async () => {
    const { home, market } = await shop()
    const [one, two] = ['one', 'two'].map(name => writeFolder(skill(name)))
    const ended = await race(home, [one, two, two])
    expect(ended.map(({ value }) => value.status)).toEqual(Array(3).fill('installed'))
    expect((await market.list()).map(({ name, state }) => name + state)).toEqual([
      'oneenabled',
      'twoenabled',
    ])
  })

  test('of two versions of one package, one wins and the other says so', async () => {
    const { home } = await shop([versioned('1.0.0'), versioned('2.0.0')])
    const ended = await race(home, ['dial@1', 'dial@2'])
    expect(ended.find(each => each.reason).reason.code).toBe('install_conflict')
    const { plan } = ended.find(each => each.value).value
    expect(await (await sessionAt(home)).version()).toBe(plan.version)
    expect(stateOf(home).packages).toHaveLength(1)
  })
})

test("a plugin's dependencies are installed, and their scripts are not run", async () => {
  const mark = join(tempFolder(), 'ran')
  const scripts = { postinstall: `touch ${mark}` }
  const contents = { 'index.js': 'module.exports = "from a dependency"' }
  const { npm } = await npmRegistry([{ name: 'words', version: '1.0.0', scripts, contents }])
  const { home, market } = await shop([], { npm })
  const head = "import words from 'words'"
  const files = versioned('1.0.0', {
    head,
    answer: 'words',
    scripts,
    dependencies: { words: '^1' },
  })
  await market.install(writeFolder(files), yes)
  expect(await (await sessionAt(home)).version()).toBe('from a dependency')
  expect(existsSync(mark)).toBe(false)
})

test('a scoped package installs, and a change of state keeps foreign files in packages/', async () => {
  const { home, market } = await shop([versioned('1.0.0', { name: '@acme/dial' })])
  mkdirSync(join(home, 'packages', 'notes'), { recursive: true })
  await market.install('shop:@acme/dial@1.0.0', yes)
  const { session } = await sessionAt(home)
  expect(await session.call('plugin.list')).toContainEqual(
    expect.objectContaining({ origin: 'user', state: 'active' }),
  )
  await market.remove('@acme/dial')
  expect(readdirSync(join(home, 'packages'))).toEqual(['.gitignore', 'notes'])
})

test('an update leaves a disabled package off, and an install turns it on', async () => {
  const { market, add } = await shop([versioned('1.0.0')])
  await market.install('dial', yes)
  await market.disable('dial')
  await add(versioned('1.0.1'))
  await market.update('dial', yes)
  expect(await market.list()).toMatchObject([{ version: '1.0.1', state: 'disabled' }])
  await market.install('dial', yes)
  expect(await market.list()).toMatchObject([{ version: '1.0.1', state: 'enabled' }])
})

test("the plan names each of the user's variables that a server is sent", async () => {
  const [key, root] = ['CLAUDE_CODE_OAUTH_TOKEN', 'CLAUDE_PLUGIN_ROOT'].map(name => `\${${name}}`)
  const server = { url: 'http://127.0.0.1/mcp', headers: { key, root } }
  const folder = writeFolder({ '.mcp.json': { server } })
  const { plan } = await (await shop()).market.install(folder, { confirm: () => false })
  expect(describePlan(plan)).toContainEqual(['Variables', 'CLAUDE_CODE_OAUTH_TOKEN'])
})

describe('the trial', () => {
  const plugin = (name, body) => ({
    'package.json': { name, main: 'index.js' },
    'index.js': `import { defineService } from 'taploop'
      const Clock = defineService('clock', 'Install it.')
      export default { name: '${name}', apply() {}, ${body} }`,
  })

  test('refuses an update that breaks another plugin, and none for one broken before', async () => {
    const { home, market } = await shop()
    const gives = 'provides: [Clock], apply: ({ provide }) => provide(Clock, {})'
    const giver = writeFolder(plugin('giver', gives))
    writeFolder({ 'plugins/broken.js': 'throw 1' }, home)
    await market.install(giver, yes)
    await market.install(writeFolder(plugin('taker', 'needs: [Clock]')), yes)
    writeFolder(plugin('giver', ''), giver)
    await expect(market.update('giver', yes)).rejects.toThrow(/would break .*"taker" needs/)
  })

  test("takes a project's package that the user has too, and a session uses the user's", async () => {
    const { home, market } = await shop()
    const project = tempFolder()
    await market.install(writeFolder(versioned('1.0.0')), yes)
    await market.install(writeFolder(versioned('2.0.0')), { ...yes, project })
    const { session, version } = await sessionAt(home, { cwd: project, trusted: true })
    const codes = []
    session.on(event => codes.push(event.code))
    expect([await version(), codes[0]]).toEqual(['1.0.0', 'plugin_shadowed'])
  })

  test.each([{ except: ['off'] }, false])(
    'runs no plugin that loader: %j leaves out',
    async loader => {
      const { home, market } = await shop([], { settings: { loader } })
      const mark = join(home, 'ran')
      const code = `import fs from 'node:fs'; fs.writeFileSync(${JSON.stringify(mark)}, '')`
      writeFolder({ 'plugins/off.js': code }, home)
      await market.install(writeFolder(skill('one')), yes)
      expect(existsSync(mark)).toBe(false)
    },
  )
})

test("a package's old version outlasts the updates of others, and not its own next", async () => {
  const { home, market } = await shop()
  const folders = { one: writeFolder(skill('one')), two: writeFolder(skill('two')) }
  for (const folder of Object.values(folders)) await market.install(folder, yes)
  const update = (name, body) =>
    writeFolder(skill(name, body), folders[name]) && market.update(name, yes)
  const first = stateOf(home).packages
  await update('one', 'Second')
  await update('two', 'Second')
  expect(stateOf(home).packages).toEqual(expect.arrayContaining(first))
  await update('one', 'Third')
  expect(first.filter(name => stateOf(home).packages.includes(name))).toEqual([first[1]])
})

test('installing again puts back a file that was lost, and minds no file that was added', async () => {
  const { home, market } = await shop()
  const [folder, stored] = [writeFolder(skill('one')), join(home, 'plugins/one')]
  await market.install(folder, yes)
  writeFolder({ cache: '' }, stored)
  expect((await market.install(folder, yes)).status).toBe('unchanged')
  rmSync(join(stored, 'SKILL.md'))
  await market.install(folder, yes)
  expect(readdirSync(stored)).toEqual(['SKILL.md'])
})
