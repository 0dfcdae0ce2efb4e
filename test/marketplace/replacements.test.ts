import { createEngine } from 'taploop'
import { defaultPlugins, enginePlugins } from 'taploop/plugins'
import { expect, onTestFinished, test } from 'vitest'
import { tempFolder } from '../support/fixtures.ts'
import { ownStore } from '../support/replacements.ts'
import { serviced, shop, yes } from './shop.ts'
import { writeFolder } from './support.ts'

const copyOf = name => ({
  'package.json': { name: 'copy', main: 'index.js', taploop: { replaces: name } },
  'index.js': `import { defaultPlugins } from 'taploop/plugins'
    const original = defaultPlugins().find(({ name }) => name === '${name}')
    export default { ...original, name: 'copy', replaces: '${name}' }`,
})

test.each(defaultPlugins().map(({ name }) => name))(
  'a replacement for %s installs, and starts with the engine',
  async name => {
    const { home, market } = await shop()
    await market.install(writeFolder(copyOf(name)), yes)
    const plugins = await enginePlugins({ home })
    expect(plugins.map(({ replaces }) => replaces)).toContain(name)
    const engine = await createEngine({ plugins })
    onTestFinished(() => engine.close())
    const listed = await (await engine.openSession({ cwd: tempFolder() })).call('plugin.list')
    expect(listed.filter(each => [name, 'copy'].includes(each.name))).toMatchObject([
      { name: 'copy', origin: 'user', state: 'active' },
    ])
  },
)

const storeWith = field => ({
  ...ownStore,
  'index.js': ownStore['index.js'].replace("replaces: 'store',", `$& ${field},`),
})

test('one that cannot start, or has a rival, is refused', async () => {
  const { market } = await shop()
  const broken = writeFolder(storeWith("setup() { throw new Error('No database') }"))
  await expect(market.install(broken, yes)).rejects.toThrow('No database')
  await market.install(writeFolder(ownStore), yes)
  await expect(market.install(writeFolder(copyOf('store')), yes)).rejects.toThrow('replace "store"')
})

test('a package that a replacement needs cannot be removed', async () => {
  const { market } = await shop()
  await market.install(writeFolder(serviced('clock', { gives: 'clock' })), yes)
  await market.install(writeFolder(storeWith("needs: [{ name: 'clock' }]")), yes)
  await expect(market.remove('clock')).rejects.toMatchObject({ code: 'package_needed' })
})
