import { execFileSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { openMarketplace } from 'taploop/marketplace'
import { expect, test, vi } from 'vitest'
import { tempFolder } from '../support/fixtures.ts'
import { shop, skill, yes } from './shop.ts'
import { writeFolder } from './support.ts'

const watch = vi.hoisted(() => ({ written: () => {} }))

vi.mock('node:fs/promises', async original => {
  const real = await original()
  const watched = name => [
    name,
    (...args) => real[name](...args).finally(() => watch.written(args.join())),
  ]
  const writers = ['copyFile', 'mkdir', 'rename', 'rm', 'symlink', 'writeFile']
  return { ...real, ...Object.fromEntries(writers.map(watched)) }
})

/** A copy of `home` after each write of `work`, which is what a kill at that point would leave. */
async function afterEachWrite(home, work) {
  const copies = []
  watch.written = paths => {
    if (!paths.includes(home)) return
    const copy = tempFolder()
    execFileSync('cp', ['-RP', `${home}/.`, copy])
    // A dead process's lock is taken over, but only after a wait.
    rmSync(join(copy, 'plugins.lock.json.lock'), { recursive: true, force: true })
    copies.push(copy)
  }
  await work().finally(() => {
    watch.written = () => {}
  })
  return copies
}

/** What `list` says of the package, and what a session would read. */
async function viewOf(home) {
  const listed = (await openMarketplace({ home }).list()).filter(({ name }) => name === 'one')
  const linked =
    existsSync(join(home, 'plugins')) && readdirSync(join(home, 'plugins')).includes('one')
  return {
    listed: listed.map(({ state, hash }) => ({ state, hash })),
    text: linked && readFileSync(join(home, 'plugins/one/SKILL.md'), 'utf8'),
  }
}

const install = (market, folder) => market.install(folder, yes)
const disable = market => market.disable('one')
const update = (market, folder) =>
  writeFolder(skill('one', 'Second'), folder) && market.update('one', yes)
const damage = (_market, _folder, home) => writeFolder({ 'plugins/one/SKILL.md': 'Lost' }, home)

test.each([
  ['an install', [], install],
  ['an update', [install], update],
  ['a repair', [install, damage], install],
  ['a disable', [install], disable],
  ['an enable', [install, disable], market => market.enable('one')],
  ['a remove', [install], market => market.remove('one')],
  ['a remove of a disabled package', [install, disable], market => market.remove('one')],
])('%s that is killed at any point is whole or not at all', async (_name, earlier, change) => {
  const { home, market } = await shop()
  const [folder, other] = [writeFolder(skill('one')), writeFolder(skill('two'))]
  for (const step of earlier) await step(market, folder, home)
  const before = await viewOf(home)
  const copies = await afterEachWrite(home, () => change(market, folder))
  const after = await viewOf(home)
  expect(after).not.toEqual(before)
  const views = await Promise.all(copies.map(viewOf))
  expect(new Set(views.map(view => JSON.stringify(view)))).toEqual(
    new Set([before, after].map(view => JSON.stringify(view))),
  )

  for (const [at, copy] of copies.entries()) {
    await openMarketplace({ home: copy }).install(other, yes)
    expect(await viewOf(copy)).toEqual(views[at])
    const names = [...readdirSync(copy), ...readdirSync(join(copy, 'packages'))]
    expect(names.filter(name => /\.tmp$|^pending|^[\da-f]{16}$/.test(name))).toEqual([])
  }
})
