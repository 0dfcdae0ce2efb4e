import { openDatabase, postgresStore } from 'taploop/postgres'
import { expect, onTestFinished, test } from 'vitest'
import { eventually } from '../../server/wire.ts'

const claim = "update taploop.served set epoch = epoch + 1, scheduled = $1 where id = 'overtaken'"
const waiting = "select from pg_locks where relation = 'taploop.sessions'::regclass and not granted"

/** These hold the database up, so nothing runs beside them. */
export function raceTests(world) {
  test('a worker that loses a session as it loads it leaves the log to the new owner', async () => {
    const [tenant] = world.tenants
    const client = await world.clientOf(tenant)
    const db = await openDatabase(world.cluster.postgres.url)
    onTestFinished(() => db.close())
    let on
    const query = (text, values) => on.query(text, values)
    const sessions = postgresStore({ ...db, query }, { tenant: tenant.name, takeOver: true })

    let opening
    const log = await db.transaction(async tx => {
      on = tx
      // It stops the worker between its claim and its opening of the log.
      await tx.query('lock taploop.sessions')
      opening ??= client.openSession({ id: 'overtaken' })
      await eventually(async () => (await tx.query(waiting)).length > 0)
      // The test is the next owner, and one that no retry of Temporal's displaces.
      await tx.query(claim, [Number.MAX_SAFE_INTEGER])
      return sessions.open('overtaken')
    })
    on = db
    const isLoss = ({ event, sessionId }) => event === 'session.lost' && sessionId === 'overtaken'
    await world.logged(() => world.workers.some(worker => worker.log.some(isLoss)))
    const message = { role: 'user', content: [{ type: 'text', text: 'Kept' }] }
    await log.append({ type: 'message', message, seq: 1, time: 1, agentId: 'main' })

    await db.query(claim, [0])
    expect(await opening).toMatchObject({ messages: [message] })
  })
}
