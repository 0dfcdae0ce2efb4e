import { existsSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { marketplace } from 'taploop/marketplace'
import { adapterService } from 'taploop/plugins'
import { collectEvents } from 'taploop/testing'
import { expect, test } from 'vitest'
import { serviced, sessionAt, shop, stateOf, versioned, yes } from './shop.ts'
import { writeFolder } from './support.ts'

const giver = serviced('giver', { gives: 'clock' })
const taker = serviced('taker', { needs: 'clock' })
const neededBy = name => ({ code: 'package_needed', message: expect.stringContaining(name) })

async function installed(packages, options) {
  const made = await shop([], options)
  for (const files of packages) await made.market.install(writeFolder(files), yes)
  return made
}

const statesIn = async session =>
  (await session.call('plugin.list'))
    .filter(({ origin }) => origin !== 'engine')
    .map(({ name, state }) => `${name} ${state}`)

test.each(['remove', 'disable'])('%s is refused until the dependent is off', async verb => {
  const { home, market } = await installed([giver, taker])
  const { session } = await sessionAt(home, { more: [marketplace({ home })] })
  const before = stateOf(home)
  await expect(market[verb]('giver')).rejects.toMatchObject(neededBy('by taker'))
  await expect(session.call(`package.${verb}`, { name: 'giver' })).rejects.toMatchObject(
    neededBy('by taker'),
  )
  expect(stateOf(home)).toEqual(before)
  await market.disable('taker')
  await market[verb]('giver')
  expect(await statesIn(session)).toEqual([])
  await expect(market.enable('taker')).rejects.toThrow('needs the service "clock"')
})

test('a plugin that the settings name counts as a dependent', async () => {
  const { home, market } = await installed([giver], {
    settings: { loader: { plugins: ['./mine'] } },
  })
  writeFolder(taker, join(home, 'mine'))
  await expect(market.remove('giver')).rejects.toMatchObject(neededBy('by mine'))
})

test('the adapter of a model in the settings stays, and other packages go', async () => {
  const adapter = serviced('adapter', { gives: adapterService('mine').name })
  const { market } = await installed([adapter, giver], {
    settings: { models: { quick: { provider: 'mine', model: 'any' } } },
  })
  await expect(market.remove('adapter')).rejects.toMatchObject(neededBy('the model "quick"'))
  await market.remove('giver')
  expect(await market.list()).toMatchObject([{ name: 'adapter' }])
})

test('a package that nothing needs goes without being run, also beside a broken one', async () => {
  const { home, market } = await installed([giver, versioned('1.0.0')])
  const mark = join(home, 'ran')
  const code = `import fs from 'node:fs'; fs.writeFileSync(${JSON.stringify(mark)}, '')`
  writeFolder({ 'plugins/dial/index.js': code }, home)
  await market.remove('dial')
  expect(existsSync(mark)).toBe(false)
  writeFolder({ 'plugins/broken.js': 'throw 1' }, home)
  await market.remove('giver')
  expect(await market.list()).toEqual([])
})

test.each(['restore', 'disable'])(
  'no session opens without a needed service, until %s',
  async verb => {
    const { home, market } = await installed([giver, taker])
    rmSync(join(home, 'plugins/giver'))
    await expect(sessionAt(home)).rejects.toThrow(
      /"taker" needs the service "clock".*"taploop install".*"taploop disable taker"/,
    )
    await (verb === 'restore' ? market.restore('giver', yes) : market.disable('taker'))
    const { session } = await sessionAt(home)
    expect(await statesIn(session)).toEqual(
      verb === 'restore' ? ['giver active', 'taker active'] : [],
    )
  },
)

test('skipBroken opens without what lacks a service, says so, and takes it in later', async () => {
  const middle = serviced('middle', { gives: 'alarm', needs: 'clock' })
  const last = serviced('last', { needs: 'alarm' })
  const { home, market } = await installed([giver, middle, last, versioned('1.0.0')])
  rmSync(join(home, 'plugins/giver'))
  const { session, version } = await sessionAt(home, { loader: { skipBroken: true } })
  expect(collectEvents(session).filter(({ type }) => type === 'diagnostic')).toMatchObject([
    { level: 'error', message: expect.stringContaining('"last" needs the service "alarm"') },
    { level: 'error', message: expect.stringContaining('"middle" needs the service "clock"') },
  ])
  expect(await version()).toBe('1.0.0')
  await market.restore('giver', yes)
  expect((await statesIn(session)).filter(each => !each.endsWith('active'))).toEqual([])
})
