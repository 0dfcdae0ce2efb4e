import { readdirSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { asTenant } from 'taploop/kit'
import { defaultPlugins, store } from 'taploop/plugins'
import {
  copyHome,
  postgresGrants,
  postgresStore,
  postgresTenants,
  storePostgres,
} from 'taploop/postgres'
import { fileTenants, issueKey } from 'taploop/server'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { gated, project } from '../../../plugins/permissions/gated.ts'
import { storageCases, storagesOf } from '../../../plugins/session/storage-cases.ts'
import { eventually, numbers, outcomeOf } from '../../../server/wire.ts'
import { tempFolder, testEngine } from '../../../support/fixtures.ts'
import { another, db, grant, newTenant, postgres, said, withoutTenants, write } from './support.ts'

describe('Storage', () => {
  storageCases(() => {
    const tenant = newTenant()
    return async () => storagesOf({}, storePostgres({ db: await another(), tenant }))
  })

  test('a copy carries over what has changed in the files, and refuses what changed in both', async () => {
    const [home, tenant] = [tempFolder(), newTenant()]
    const { a: inFiles } = await storagesOf({ home })
    const { a: inRows } = await storagesOf({}, storePostgres({ db, tenant }))
    const copy = () => copyHome(db, home, tenant)
    for (const key of ['changed', 'deleted', 'kept']) await inFiles.set(key, 1)
    expect([(await copy()).values, (await copy()).values]).toEqual([3, 0])
    await Promise.all([inFiles.set('changed', 2), inFiles.delete('deleted'), inRows.set('kept', 3)])
    await copy()
    const all = () => Promise.all(['changed', 'deleted', 'kept'].map(key => inRows.get(key)))
    expect(await all()).toEqual([2, undefined, 3])
    await inFiles.set('kept', 4)
    expect((await copy()).problems).toEqual([expect.stringContaining('"kept" of the plugin "a"')])
    expect(await all()).toEqual([2, undefined, 3])
  })
})

describe('grants', () => {
  test('one engine gives and revokes what another then goes by, with no file', async () => {
    const [tenant, cwd, home] = [newTenant(), project(), tempFolder()]
    const on = (each, options) =>
      gated({ cwd, home, plugins: [store(), storePostgres({ db: each, tenant })], ...options })
    const [first, second] = [await on(db, { interactive: true }), await on(await another())]
    first.answer('always')
    expect([await first.bash('make'), await second.bash('make')]).toEqual(['ask', 'allow'])
    await first.session.call('grant.revoke', grant('make'))
    expect([await second.bash('make'), readdirSync(home)]).toEqual(['ask', []])
  })

  test('changes at the same time lose nothing of each other', async () => {
    const grants = postgresGrants(db, newTenant())
    await Promise.all(numbers(1, 8).map(n => grants.update('/p', all => [...all, grant(`${n}`)])))
    expect(await grants.read('/p')).toHaveLength(8)
  })

  test('a plugin with no database or no tenant stops the engine', async () => {
    for (const options of [{ tenant: 'a' }, { db }])
      expect(await outcomeOf(testEngine([...defaultPlugins(), storePostgres(options)]))).toBe(
        'invalid_options',
      )
  })
})

describe.each([
  ['files', async home => [fileTenants(home), fileTenants(home)]],
  [
    'PostgreSQL',
    async home =>
      [await withoutTenants(), await another()].map(db => postgresTenants(db, { home })),
  ],
])('tenants in %s', (_name, create) => {
  test('tenants and keys are kept exactly, for any process, which hears of a change', async () => {
    const [one, other] = await create(tempFolder())
    const changed = vi.fn()
    onTestFinished(other.watch(changed))
    const options = { 'system-prompt': false, workspace: { env: { Z: '\u2028', A: '\ud83d' } } }
    const carol = { root: tempFolder(), name: 'carol', options }
    await one.add(carol)
    expect(JSON.stringify(await other.get('carol'))).toBe(JSON.stringify(carol))
    await one.set({ ...carol, limits: { streams: 7 } })
    expect(await other.list()).toEqual([{ ...carol, limits: { streams: 7 } }])

    const issued = await Promise.all([one, other, one].map(each => issueKey(each, 'carol', 'ci')))
    const [{ id, key }] = issued
    expect(await other.findKey(id)).toMatchObject({ id, tenant: 'carol', label: 'ci' })
    expect(JSON.stringify(await other.listKeys())).not.toContain(key.slice(-20))
    changed.mockClear()
    await one.removeKey(id)
    expect([await other.findKey(id), (await other.listKeys()).length]).toEqual([undefined, 2])
    await eventually(() => changed.mock.calls.length)
    await one.remove('carol')
    expect([await other.get('carol'), await other.list(), await other.listKeys()]).toEqual([
      undefined,
      [],
      [],
    ])
    await one.add(carol)
  })

  test('what is wrong is refused with the same codes', async () => {
    const [home, root] = [tempFolder({ 'tenants/gone/state': '' }), tempFolder()]
    const [one, other] = await create(home)
    const racing = [one.add({ name: 'a', root }), other.add({ name: 'b', root })].map(outcomeOf)
    expect((await Promise.all(racing)).sort()).toEqual(['invalid_root', 'ok'])
    const [{ name }] = await one.list()
    const free = { name: 'carol', root: tempFolder() }
    const refusals = {
      tenant_exists: [name, 'gone'].map(name => () => one.add({ ...free, name })),
      invalid_root: [home, 'relative', join(root, 'missing'), resolve('.')].map(
        root => () => one.add({ ...free, root }),
      ),
      invalid_tenant: [
        () => one.add({ ...free, name: '../a' }),
        () => one.add({ ...free, options: { access: { max: 'admin' } } }),
        () => one.set({ name, root, limits: { streams: 0 } }),
      ],
      unknown_tenant: [
        () => one.set(free),
        () => one.remove('carol'),
        () => issueKey(one, 'carol'),
      ],
      unknown_key: [() => one.removeKey('nope'), () => one.removeKey('\0')],
    }
    for (const [code, attempts] of Object.entries(refusals))
      for (const attempt of attempts) expect(await outcomeOf(attempt()), `${attempt}`).toBe(code)
    expect([await one.get('\0'), await one.list()]).toEqual([undefined, [{ name, root }]])
  })

  test('reads are answered in the order of asking', async () => {
    const [one] = await create(tempFolder())
    const order = []
    await Promise.all(numbers(1, 100).map(n => one.findKey(`${n}`).then(() => order.push(n))))
    expect(order).toEqual(numbers(1, 100))
  })
})

test("a new tenant does not inherit a removed one's sessions", async () => {
  const tenants = postgresTenants(await withoutTenants())
  const tenant = { name: newTenant(), root: tempFolder() }
  await tenants.add(tenant)
  await write(postgresStore(db, { tenant: tenant.name }), 'a', said(1))
  await tenants.remove(tenant.name)
  expect(await outcomeOf(tenants.add(tenant))).toBe('tenant_exists')
})

test("a new tenant does not inherit a removed one's rows in another package's tables", async () => {
  const steps = ['CREATE TABLE taploop.notes (tenant text)']
  const own = await another(await postgres.createDatabase(), {
    migrations: [{ name: 'notes', steps }],
  })
  const tenants = postgresTenants(own)
  const tenant = { name: newTenant(), root: tempFolder() }
  await tenants.add(tenant)
  await own.query("INSERT INTO taploop.notes VALUES ($1), ('another')", [tenant.name])
  await tenants.remove(tenant.name)
  await expect(tenants.add(tenant)).rejects.toThrow('Delete its rows from taploop.notes first.')
  await own.query('DELETE FROM taploop.notes WHERE tenant = $1', [tenant.name])
  await tenants.add(tenant)
})

test("one tenant's statements leave connections, and their answers' order, to the others", async () => {
  const own = await another()
  const tenants = postgresTenants(own)
  let held
  await db.transaction(async tx => {
    await tx.query('LOCK taploop.keys')
    held = asTenant('noisy', () => Promise.all(numbers(1, 50).map(() => tenants.findKey('a'))))
    expect(await asTenant('quiet', () => tenants.get('none'))).toBeUndefined()
  })
  expect(await held).toHaveLength(50)
})
