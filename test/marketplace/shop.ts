import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs'
import { join } from 'node:path'
import { textOf } from 'taploop'
import { openMarketplace, publish } from 'taploop/marketplace'
import { defaultPlugins } from 'taploop/plugins'
import { call, resultsOf, scriptedModel } from 'taploop/testing'
import { tempFolder, testSession } from '../support/fixtures.ts'
import { testEnv, writeFolder } from './support.ts'

export const yes = { confirm: () => true }

/** The files of a plugin whose tool `Version` answers with its version, or with `answer`. */
export function versioned(version, { answer = `'${version}'`, head = '', ...manifest } = {}) {
  const name = manifest.name ?? 'dial'
  return {
    'package.json': {
      name,
      version,
      description: 'Tells its version',
      main: 'index.js',
      ...manifest,
    },
    'index.js': `${head}
      import { toolPlugin } from 'taploop/plugins'
      export default toolPlugin({
        name: '${name === 'dial' ? 'Version' : name.replace(/\W/g, '')}', description: 'd',
        inputSchema: { type: 'object' }, operations: () => [], run: () => ${answer},
      })`,
  }
}

/** The files of a plugin that provides the service `gives`, needs `needs`, or both. */
export function serviced(name, { gives, needs } = {}) {
  return {
    'package.json': { name, main: 'index.js' },
    'index.js': `const [provides, needs] = ${JSON.stringify([gives, needs].map(key => (key ? [{ name: key }] : [])))}
      export default {
        name: '${name}', provides, needs,
        apply: ({ provide }) => provides.forEach(key => provide(key, {})),
      }`,
  }
}

export const skill = (name, body = 'Be brief.') => ({
  'SKILL.md': `---\nname: ${name}\ndescription: About ${name}\n---\n${body}\n`,
})

/** A home folder with the marketplace `shop`, a registry of these packages. */
export async function shop(packages = [], options = {}) {
  const [home, registry] = [tempFolder(), tempFolder()]
  const market = openMarketplace({ home, env: testEnv(), npm: { offline: true }, ...options })
  const add = files => publish(writeFolder(files), registry, { npm: options.npm })
  for (const files of packages) await add(files)
  if (packages.length > 0) await market.addMarketplace(registry, { name: 'shop' })
  return { home, registry, market, add }
}

/** What an install may change: the lock file, the links and the stored versions. */
export function stateOf(root) {
  const names = folder => (existsSync(join(root, folder)) ? readdirSync(join(root, folder)) : [])
  const lock = join(root, 'plugins.lock.json')
  return {
    lock: existsSync(lock) ? readFileSync(lock, 'utf8') : undefined,
    links: names('plugins').map(name => readlinkSync(join(root, 'plugins', name))),
    packages: names('packages').filter(name => name !== '.gitignore'),
  }
}

export const untouched = { lock: undefined, links: [], packages: [] }

/** A session on a home folder. `version()` is what its tool answers, if it has the tool. */
export async function sessionAt(home, { more = [], loader = {}, ...options } = {}) {
  const model = scriptedModel([])
  const plugins = [
    ...defaultPlugins({ home, loader: { projectCode: true, ...loader } }),
    model,
    ...more,
  ]
  const session = await testSession(plugins, { cwd: tempFolder(), ...options })
  async function version() {
    model.add(call('Version'), 'ok')
    await session.send('go')
    const result = resultsOf(session).at(-1)
    return result.status === 'ok' ? textOf(result) : undefined
  }
  return { session, model, version }
}
