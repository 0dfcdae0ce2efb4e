import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { fetchRelease } from '../../../marketplace/fetch/release.ts'
import { installDependencies } from '../../../marketplace/npm/dependencies.ts'
import {
  integrityOf,
  npmRegistry,
  readFolder,
  serve,
  testEnv,
  testJob,
  tgz,
  writeFolder,
} from '../support.ts'

const failure = promise => promise.then(expect.unreachable, error => error)
const one = (name, more) => ({ name, version: '1.0.0', ...more })
const script = 'echo > ran'
const scripts = { preinstall: script, install: script, postinstall: script, prepare: script }

describe('a package from npm', () => {
  async function fetched(source, job, integrity = undefined) {
    const into = join(writeFolder(), 'out')
    const pinned = await fetchRelease({ source: { type: 'npm', ...source }, integrity }, into, job)
    return { pinned, files: Object.keys(readFolder(into)) }
  }

  test('is pinned to an exact version, and runs no script', async () => {
    const { npm, url, requests } = await npmRegistry([
      one('@s/a', { version: '1.2.0', scripts, contents: { 'index.js': '' } }),
      one('@s/a', { version: '2.0.0' }),
    ])
    const job = testJob({ npm: { ...npm, [`${url.slice(5)}/:_authToken`]: 'dummy' } })
    expect(await fetched({ package: '@s/a', version: '^1' }, job)).toEqual({
      pinned: { type: 'npm', package: '@s/a', version: '1.2.0' },
      files: ['index.js', 'package.json'],
    })
    const logins = new Set(requests.map(each => each.headers.authorization))
    expect([...logins]).toEqual(['Bearer dummy'])
    expect(job.progress.some(({ bytes }) => bytes > 0)).toBe(true)
    expect((await fetched({ package: '@s/a' }, job)).pinned.version).toBe('2.0.0')
    for (const source of [{ package: 'gone' }, { package: '@s/a', version: '3' }])
      expect((await failure(fetched(source, job))).code).toBe('not_found')
  })

  test('comes from the registry that its source names', async () => {
    const [usual, named] = [await npmRegistry(), await npmRegistry([one('@s/a')])]
    const job = testJob({ npm: { ...usual.npm, '@s:registry': usual.url } })
    expect((await fetched({ package: '@s/a', registry: named.url }, job)).pinned.registry).toBe(
      named.url,
    )
    expect(usual.requests).toEqual([])
  })

  test('is refused unless it is a name with a version, range or tag', async () => {
    const { npm, url, requests } = await npmRegistry()
    const versions = [`git+${url}/a.git`, `${url}/a.tgz`, 'file:.', 'npm:b', 'link:.']
    for (const source of [
      { package: '../a' },
      { package: '' },
      ...versions.map(version => ({ package: 'a', version })),
    ])
      expect((await failure(fetched(source, testJob({ npm })))).code).toBe('invalid_source')
    expect(requests).toEqual([])
  })

  test("has to match the catalogue's hash and the registry's, and the size limit", async () => {
    const { npm, served } = await npmRegistry([one('a')])
    const attempt = integrity => failure(fetched({ package: 'a' }, testJob({ npm }), integrity))
    expect((await attempt(integrityOf('other'))).code).toBe('hash_mismatch')
    const changed = tgz({ changed: '' })
    served['a/-/a-1.0.0.tgz'] = changed
    expect((await attempt()).message).toMatch(`found ${integrityOf(changed)}`)
    served['a/-/a-1.0.0.tgz'] = Buffer.alloc(51e6)
    served.a.versions['1.0.0'].dist.integrity = integrityOf(served['a/-/a-1.0.0.tgz'])
    expect((await attempt()).code).toBe('too_large')
  })

  test('is refused as soon as its download is too large', async () => {
    const { npm, publish } = await npmRegistry()
    const endless = await serve((_, response) => response.write(Buffer.alloc(51e6)))
    publish(one('a')).tarball = `${endless.url}/a.tgz`
    expect((await failure(fetched({ package: 'a' }, testJob({ npm })))).code).toBe('too_large')
  })

  test("takes the user's settings only when told to, and never a project's", async () => {
    const [own, decoy] = [await npmRegistry([one('a')]), await npmRegistry()]
    const steering = { '.npmrc': `registry=${decoy.url}`, 'package.json': { workspaces: ['**'] } }
    const scratch = writeFolder({}, join(writeFolder({ ...steering, 'job/x': '' }), 'job'))
    const HOME = writeFolder({ '.npmrc': `registry=${own.url}\nglobal=true\naudit=true` })
    await fetched({ package: 'a' }, testJob({ scratch, npm: 'user', env: { ...testEnv(), HOME } }))
    expect(readdirSync(HOME)).toEqual(['.npmrc'])

    const env = { ...testEnv(), HOME: writeFolder({ '.npmrc': 'offline=true' }) }
    const npm_config_registry = decoy.url
    await fetched({ package: 'a' }, testJob({ npm: own.npm, env: { ...env, npm_config_registry } }))
    expect([...decoy.requests, ...own.requests.filter(({ path }) => !/^\/a/.test(path))]).toEqual(
      [],
    )
  })

  test("is no newer than npm's settings allow", async () => {
    const { npm, served } = await npmRegistry([one('a'), one('a', { version: '1.1.0' })])
    served.a.time = { '1.0.0': '2020-01-01T00:00:00Z', '1.1.0': '2022-01-01T00:00:00Z' }
    const job = testJob({ npm: { ...npm, before: '2021-01-01' } })
    expect((await fetched({ package: 'a', version: '^1' }, job)).pinned.version).toBe('1.0.0')
  })

  test('needs npm, and shows no token when it is refused', async () => {
    const { url } = await serve((_, response) => response.writeHead(403).end('{}'))
    const npm = {
      registry: url.replace('//', '//me:hunter2@'),
      [`${url.slice(5)}/:_authToken`]: 'hunter2',
    }
    const error = await failure(fetched({ package: 'a' }, testJob({ npm })))
    expect([error.code, error.message.includes('hunter2')]).toEqual(['npm_failed', false])
    const job = testJob({ npm, env: { PATH: writeFolder() } })
    expect((await failure(fetched({ package: 'a' }, job))).code).toBe('npm_missing')
  })

  test('stops on a signal in the middle of its download', async () => {
    const { npm, publish } = await npmRegistry()
    publish(one('a')).tarball = `${(await serve((_, response) => response.write('x'))).url}/a.tgz`
    const stop = new AbortController()
    const onProgress = ({ bytes }) => bytes && stop.abort('enough')
    const job = testJob({ npm, signal: stop.signal, onProgress })
    expect(await failure(fetched({ package: 'a' }, job))).toBe('enough')
  })
})

describe('dependencies', () => {
  const plugin = manifest => writeFolder({ 'package.json': manifest })
  const versions = folder =>
    Object.entries(readFolder(folder))
      .filter(([path]) => path.endsWith('/package.json'))
      .map(
        ([path, text]) =>
          `${path.replace(/node_modules\/|\/package.json/g, '')}@${JSON.parse(text).version}`,
      )
      .sort()

  test('are none without a package.json, or with only Taploop', async () => {
    const only = { peerDependencies: { taploop: '*' }, devDependencies: { a: '*' } }
    for (const folder of [writeFolder(), plugin(only)])
      expect(await installDependencies(folder, testJob({ env: { PATH: folder } }))).toBeUndefined()
  })

  test('install without scripts, Taploop or what the package ships to steer npm', async () => {
    const decoy = await npmRegistry()
    const shrinkwrap = {
      lockfileVersion: 3,
      packages: { 'node_modules/b': { resolved: `${decoy.url}/b.tgz` } },
    }
    const { npm, requests } = await npmRegistry([
      one('a', {
        ...{ scripts, bin: { a: 'a.js' }, _hasShrinkwrap: true },
        ...{ dependencies: { b: '1', taploop: '*' }, peerDependencies: { taploop: '*' } },
        contents: { 'a.js': '', 'npm-shrinkwrap.json': shrinkwrap },
      }),
      one('b', { optionalDependencies: { taploop: '*' } }),
      one('b', { version: '2.0.0' }),
    ])
    const folder = writeFolder({
      'package.json': {
        ...{ scripts, workspaces: ['w'], devDependencies: { dev: '*' } },
        dependencies: { a: '1', b: '2', other: 'npm:b@1', taploop: 'file:../taploop' },
      },
      ...{ '.npmrc': `registry=${decoy.url}`, 'package-lock.json': shrinkwrap },
      'w/p.json': {},
    })
    const before = readFolder(folder)
    const hostile = { ignoreScripts: false, global: true, audit: true, installStrategy: 'linked' }
    const pin = await installDependencies(folder, testJob({ npm: { ...npm, ...hostile } }))
    const integrity = expect.stringMatching(/^sha512-/)
    expect(pin).toEqual({
      'node_modules/a': { version: '1.0.0', integrity },
      'node_modules/a/node_modules/b': { version: '1.0.0', integrity },
      'node_modules/b': { version: '2.0.0', integrity },
      'node_modules/other': { version: '1.0.0', integrity, name: 'b' },
    })
    expect(versions(folder)).toEqual(['a/b@1.0.0', 'a@1.0.0', 'b@2.0.0', 'other@1.0.0'])
    const after = Object.entries(readFolder(folder))
    expect(Object.fromEntries(after.filter(([path]) => !path.startsWith('node_modules/')))).toEqual(
      before,
    )
    expect(after.filter(([path]) => path.endsWith('ran'))).toEqual([])
    expect(existsSync(join(folder, 'node_modules/.bin/a'))).toBe(true)
    expect([
      ...decoy.requests,
      ...requests.filter(({ path }) => !/^\/[ab]($|\/)/.test(path)),
    ]).toEqual([])
  })

  test('from anywhere but a registry are refused unfetched, at any depth', async () => {
    const { npm, publish, requests } = await npmRegistry()
    const other = await npmRegistry()
    const specs = [
      `git+${other.url}/x.git`,
      `${other.url}/x.tgz`,
      'file:../x',
      'file:x.tgz',
      'link:../x',
      'npm:taploop@1',
    ]
    for (const x of specs) {
      publish(one('a', { dependencies: { x } }))
      for (const needs of [
        { dependencies: { x } },
        { optionalDependencies: { x } },
        { dependencies: { a: '1' } },
      ]) {
        const folder = plugin(needs)
        expect((await failure(installDependencies(folder, testJob({ npm })))).code, x).toBe(
          'unsafe_dependency',
        )
        expect(readdirSync(folder)).toEqual(['package.json'])
      }
    }
    expect([...other.requests, ...requests.filter(({ path }) => path !== '/a')]).toEqual([])
  })

  test('share a peer with what needs them, and may need each other', async () => {
    const { npm } = await npmRegistry([
      one('host'),
      one('host', { version: '2.0.0' }),
      one('addon', {
        peerDependencies: { host: '1', unused: '1' },
        peerDependenciesMeta: { unused: { optional: true } },
        dependencies: { a: '1' },
      }),
      one('a', { dependencies: { addon: '1', host: '1' } }),
    ])
    const folder = plugin({ dependencies: { a: '1', host: '2' } })
    await installDependencies(folder, testJob({ npm }))
    expect(versions(folder)).toEqual(['a/addon@1.0.0', 'a/host@1.0.0', 'a@1.0.0', 'host@2.0.0'])
  })

  test('get one copy of a peer that nothing else brings', async () => {
    const { npm } = await npmRegistry([
      one('core'),
      one('host', { peerDependencies: { core: '1' } }),
      ...['a', 'b'].map(name => one(name, { peerDependencies: { host: '1' } })),
    ])
    const folder = plugin({ dependencies: { a: '1', b: '1' } })
    await installDependencies(folder, testJob({ npm }))
    expect(versions(folder)).toEqual(['a@1.0.0', 'b@1.0.0', 'core@1.0.0', 'host@1.0.0'])
  })

  test('are refused if one needs another version of a peer than the package has', async () => {
    const { npm } = await npmRegistry([
      one('host'),
      one('host', { version: '2.0.0' }),
      one('addon', { peerDependencies: { host: '1' } }),
    ])
    const folder = plugin({ dependencies: { addon: '1', host: '2' } })
    expect(await failure(installDependencies(folder, testJob({ npm })))).toMatchObject({
      code: 'npm_failed',
      message: expect.stringContaining('host@2.0.0, but addon needs host@1 as a peer'),
    })
    expect(readdirSync(folder)).toEqual(['package.json'])
  })

  test('follow a pin exactly, and fail whole on a changed hash', async () => {
    const { npm, publish } = await npmRegistry([one('a', { dependencies: { b: '^1' } }), one('b')])
    const needs = { dependencies: { a: '^1' } }
    const pin = await installDependencies(plugin(needs), testJob({ npm }))
    publish(one('b', { version: '1.1.0' }))
    const folder = plugin(needs)
    expect(await installDependencies(folder, testJob({ npm }), pin)).toEqual(pin)
    expect(versions(folder)).toEqual(['a@1.0.0', 'b@1.0.0'])

    const before = readFolder(folder)
    publish(one('b', { contents: { changed: '' } }))
    const error = await failure(installDependencies(folder, testJob({ npm }), pin))
    expect([error.code, error.message]).toEqual([
      'hash_mismatch',
      expect.stringContaining('b@1.0.0'),
    ])
    const edited = [
      {},
      { ...pin, 'node_modules/../../x': pin['node_modules/a'] },
      { 'node_modules/a': {} },
    ]
    for (const each of edited)
      expect((await failure(installDependencies(folder, testJob({ npm }), each))).code).toBe(
        'invalid_pin',
      )
    expect(readFolder(folder)).toEqual(before)
  })

  test('for other systems are pinned and not installed, and only optional ones may be missing', async () => {
    const { npm } = await npmRegistry([
      one('here', { os: [process.platform] }),
      one('there', { os: ['none'] }),
    ])
    const folder = plugin({ optionalDependencies: { here: '1', there: '1', gone: '1' } })
    const pin = await installDependencies(folder, testJob({ npm }))
    expect(Object.keys(pin)).toEqual(['node_modules/here', 'node_modules/there'])
    expect(versions(folder)).toEqual(['here@1.0.0'])
    const error = await failure(
      installDependencies(plugin({ dependencies: { gone: '1' } }), testJob({ npm })),
    )
    expect([error.code, error.message]).toEqual(['not_found', expect.stringContaining('gone')])
  })
})
