import { noUsage } from 'taploop'
import { clusterSchema, openDatabase } from 'taploop/postgres'
import { hosting } from 'taploop/server'
import { call, scriptedServer } from 'taploop/testing'
import { issueOperatorKey } from 'taploop/web'
import { expect, onTestFinished, test } from 'vitest'
import { connect } from '../../../server/cluster/database.ts'
import { usage as usageIn } from '../../../server/cluster/front/records.ts'
import { DatabaseLedger } from '../../../server/cluster/worker/ledger.ts'
import { loggedIn } from '../../clients/web/support.ts'

/** The spending limit and usage, with a tenant's sessions spread over the workers. */
export function spendingTests(world) {
  test('holds a tenant to its spending limit on all workers, and keeps its usage', async () => {
    // Each reply costs $0.48, and no turn ends by itself.
    const usage = { ...noUsage, outputTokens: 32_000 }
    const model = await scriptedServer(() => ({ ...call('Glob', { pattern: '*' }), usage }))
    onTestFinished(() => model.close())
    model.add({ type: 'stall', reply: 'Let me see' })
    const baseUrl = model.baseUrls[world.model.main.provider]
    const price = { input: 3, output: 15 }
    const main = { ...world.model.main, baseUrl, price, contextWindow: 1e6 }
    const flags = ['--limit', 'costPerMonth=2']
    const tenant = await world.cluster.addTenant('thrifty', { models: { main } }, flags)
    const client = await world.clientOf(tenant)
    const sessions = []
    while (sessions.length < 12 || new Set(sessions.map(world.ownerOf)).size < 2)
      sessions.push(await world.open(tenant, client, `thrifty${sessions.length}`))

    const [first] = sessions
    const stalled = first.send('Go')
    await first.sees('text.delta')
    await first.session.interrupt()
    await stalled
    for (const result of await Promise.all(sessions.map(it => it.send('Go'))))
      expect(result).toMatchObject({ status: 'limit', error: { code: 'spending_limit' } })
    expect(model.requests).toHaveLength(1 + 5)

    await world.cluster.command(['tenant', 'remove', 'thrifty'])
    const { key } = await issueOperatorKey(world.cluster.state)
    const { port } = world.fronts[0]
    const page = await loggedIn({ port, url: `http://127.0.0.1:${port}` }, 'operator', key)
    const { tenants } = await page.ask('usage', { days: 2 })
    const row = tenants.find(each => each.tenant === 'thrifty')
    expect(row).toMatchObject({ removed: true, requests: 6, estimated: 1, unpriced: 0 })
    expect(row.estimatedCost).toBeGreaterThan(0)
    expect(row.cost - row.estimatedCost).toBeCloseTo(2.4, 6)
  })

  test("counts the usage in the first release's table, and not what a dead worker had reserved", async () => {
    const url = await world.cluster.postgres.createDatabase()
    const old = await openDatabase(url, {
      migrations: [{ name: 'cluster', steps: clusterSchema.steps.slice(0, 1) }],
    })
    const day = hosting.dayOf()
    await old.query(`insert into taploop.usage values ('a', $1, 's', 9, 2, 1, 3, 4, 5, 6, 0.5)`, [
      day,
    ])
    await old.close()
    const db = await connect(url)
    const [dead, alive] = [0, 1].map(() => new DatabaseLedger(db.query, () => {}))
    onTestFinished(() => alive.close().then(() => db.close()))
    const tokens = { inputTokens: 3, cacheReadTokens: 4, cacheWriteTokens: 5, outputTokens: 6 }
    expect(await usageIn(db.query, 'a')).toEqual([
      { ...hosting.noAmounts, day, requests: 2, unpriced: 1, ...tokens, cost: 0.5 },
    ])

    dead.add('a', { ...hosting.noAmounts, day: '2020-01-01', cost: 7 })
    await dead.reserve('a', 'first', Number.POSITIVE_INFINITY)
    await dead.close()
    const spent = { costPerDay: 0.5, costPerMonth: 0.5 }
    expect(await alive.reserve('a', 'second', 1)).toEqual({ ...spent, reserved: Infinity })
    await db.query(
      `update taploop.reserved set expires = expires - interval '30 s' where id = 'first'`,
    )
    expect(await alive.reserve('a', 'third', 1)).toEqual({ ...spent, reserved: 1 })
  })
}
