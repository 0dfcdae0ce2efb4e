import { openDatabase } from 'taploop/postgres'
import { expect, onTestFinished, test } from 'vitest'
import { clusterRowNames, runRow } from '../../bench/neighbours/harness.mjs'
import { eventually } from '../../server/wire.ts'
import { tempFolder } from '../../support/fixtures.ts'

/** Each row starts a worker of its own, which takes seconds. */
const rows = process.env.TAPLOOP_LIVE_ROWS === 'all' ? clusterRowNames : ['long-history']

/** These hold the machine or the database up, so nothing runs beside them. */
export function neighbourTests(world) {
  // As in the suite `neighbours`, the cap only tells a stalled server from a busy machine.
  test.each(rows)('a quiet tenant is served beside the row %s', async name => {
    const { requestMs } = await runRow(name, tempFolder(), world.cluster)
    expect(requestMs).toBeLessThan(6000)
  })

  test('an API node is not ready while the database refuses writes', async () => {
    const db = await openDatabase(world.cluster.postgres.url)
    onTestFinished(() => db.close())
    const status = async () =>
      (await fetch(`http://127.0.0.1:${world.fronts[0].port}/readyz`)).status
    async function setReadOnly(value) {
      await db.query(`alter system set default_transaction_read_only = ${value}`)
      await db.query('select pg_reload_conf()')
    }
    expect(await status()).toBe(200)
    await setReadOnly('on')
    await eventually(async () => (await status()) === 503).finally(() => setReadOnly('off'))
    await eventually(async () => (await status()) === 200)
  })
}
