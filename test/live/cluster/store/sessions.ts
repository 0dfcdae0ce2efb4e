import { postgresGrants, postgresStore } from 'taploop/postgres'
import { storeConformance } from 'taploop/testing'
import { describe, expect, test, vi } from 'vitest'
import { eventually, numbers, outcomeOf } from '../../../server/wire.ts'
import { another, db, grant, newTenant, postgres, program, said, write } from './support.ts'

describe('the session store', () => {
  for (const { name, run } of storeConformance(() => postgresStore(db, { tenant: newTenant() })))
    test(name, run)

  test("a tenant reaches nothing of another's, whatever its name", async () => {
    const [own, odd] = [newTenant(), "x' OR '1'='1"]
    const [mine, theirs] = [own, odd].map(tenant => postgresStore(db, { tenant, takeOver: true }))
    const log = await mine.open('a')
    await log.append(said(1))
    await postgresGrants(db, own).update('/p', () => [grant('make')])
    expect([await theirs.list(), await theirs.find('a')]).toEqual([[], undefined])
    expect(await outcomeOf(theirs.read('a'))).toBe('unknown_session')
    expect(await outcomeOf(theirs.delete('a'))).toBe('unknown_session')
    expect(await postgresGrants(db, odd).read('/p')).toEqual([])
    await write(theirs, 'a', said(1, "'); DROP TABLE taploop.entries; --"))
    await theirs.delete('a')
    await log.append(said(2))
    expect(await mine.read('a')).toEqual([said(1), said(2)])
    expect(() => postgresStore(db, { tenant: '\ud800' })).toThrow('"tenant" must be')
  })

  test('a large log comes in pages, and one with a hole is refused', async () => {
    const tenant = newTenant()
    const entries = numbers(1, 12).map(seq => said(seq, 'x'.repeat(2 ** 20)))
    await write(postgresStore(db, { tenant }), 'a', ...entries)
    const query = vi.fn(db.query)
    const sessions = postgresStore({ ...db, query }, { tenant })
    expect(JSON.stringify(await sessions.read('a')) === JSON.stringify(entries)).toBe(true)
    expect(query.mock.settledResults.map(({ value }) => value.length)).toEqual([1, 4, 4, 4])

    await db.query('DELETE FROM taploop.entries WHERE tenant = $1 AND seq = 2', [tenant])
    expect(await outcomeOf(sessions.open('a'))).toBe('log_damaged')
    await sessions.delete('a')
  })

  test('of two writers that open at once, one wins', async () => {
    const tenant = newTenant()
    const both = [db, await another()].map(each => postgresStore(each, { tenant }))
    for (const id of numbers(1, 10)) {
      const outcomes = await Promise.all(both.map(each => outcomeOf(each.open(`s${id}`))))
      expect(outcomes.sort()).toEqual(['ok', 'session_in_use'])
    }
  })

  test("a killed process's session is free without a takeover", async () => {
    const tenant = newTenant()
    const holder = program(
      postgres.url,
      `await it.postgresStore(await it.openDatabase(url), { tenant: '${tenant}' }).open('a')
      console.log('holding')`,
    )
    await holder.printed('holding')
    const opening = () => outcomeOf(postgresStore(db, { tenant }).open('a'))
    expect(await opening()).toBe('session_in_use')
    holder.child.kill('SIGKILL')
    await eventually(async () => (await opening()) === 'ok')
  })

  test('after a takeover the old writer can neither append nor free the session', async () => {
    const tenant = newTenant()
    const epochs = []
    const opened = (_id, epoch) => void epochs.push(BigInt(epoch))
    const sessions = postgresStore(db, { tenant, opened })
    const taking = postgresStore(await another(), { tenant, opened, takeOver: id => id === 'a' })
    const [old, kept] = [await sessions.open('a'), await sessions.open('b')]
    await old.append(said(1))
    expect(await outcomeOf(taking.open('b'))).toBe('session_in_use')
    await kept.close()

    const next = await taking.open('a')
    expect([next.entries, epochs[2] > epochs[0]]).toEqual([[said(1)], true])
    expect(await outcomeOf(old.append(said(2, 'stale')))).toBe('session_lost')
    await next.append(said(2))
    for (const seq of [2, 3]) expect(await outcomeOf(old.append(said(seq)))).toBe('session_lost')
    await old.close()
    expect(await outcomeOf(sessions.open('a'))).toBe('session_in_use')
    expect(await outcomeOf(next.append(said(2, 'another')))).toBe('log_conflict')
    expect(await sessions.read('a')).toEqual([said(1), said(2)])

    await taking.delete('a')
    await write(sessions, 'a', said(1), said(2))
    expect(await outcomeOf(next.append(said(3)))).toBe('session_lost')
  })

  test.each(['open', 'delete'])(
    'a late %s takes nothing from a writer that came after it was allowed',
    async method => {
      const tenant = newTenant()
      const sessions = postgresStore(await another(), { tenant, takeOver: true })
      await (await sessions.open('a')).append(said(1))
      let next
      async function takeOver() {
        next = await sessions.open('a')
        return true
      }
      const late = postgresStore(db, { tenant, takeOver })[method]('a')
      expect(await outcomeOf(late)).toBe('session_in_use')
      await next.append(said(2))
      expect(await sessions.read('a')).toEqual([said(1), said(2)])
    },
  )
})
