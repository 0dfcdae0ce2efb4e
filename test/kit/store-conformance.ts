import assert from 'node:assert/strict'
import { type Awaitable, createEngine, type Entry } from 'taploop'
import { forkSession, type SessionStore, storePlugin } from 'taploop/plugins'
import { scriptedModel } from './scripted-model.ts'

/** One requirement on a store. `run` rejects if the store does not meet it. */
export interface StoreCheck {
  readonly name: string
  run(): Promise<void>
}

function said(seq: number, text = `message ${seq}`): Entry {
  const message = { role: 'user', content: [{ type: 'text', text }] } as const
  return { type: 'message', message, seq, time: Date.now(), agentId: 'main' }
}

async function write(store: SessionStore, id: string, ...entries: Entry[]): Promise<Entry[]> {
  const log = await store.open(id, '/project')
  for (const entry of entries) await log.append(entry)
  await log.close()
  return entries
}

async function reopened(store: SessionStore, id: string): Promise<readonly Entry[]> {
  const log = await store.open(id)
  const { entries } = log
  await log.close()
  return entries
}

const checks: Record<string, (store: SessionStore) => Promise<void>> = {
  async 'a session exists only from its first entry'(store) {
    assert.deepEqual(await reopened(store, 'a'), [])
    assert.deepEqual([await store.list(), await store.find('a')], [[], undefined])
    await assert.rejects(store.read('a'), { code: 'unknown_session' })
  },

  async 'entries come back in order, each to its own session, across openings'(store) {
    const many = Array.from({ length: 30 }, (_, index) => said(index + 1))
    await write(store, 'a', ...many.slice(0, 12))
    const other = await write(store, 'a.b', said(1, 'other'))
    await write(store, 'a', ...many.slice(12))
    assert.deepEqual(await reopened(store, 'a'), many)
    assert.deepEqual(await store.read('a.b'), other)
  },

  async 'any JSON comes back exactly, with its keys in order'(store) {
    const text = `\0 \u2028 \r\n \ud83d ' " \\ ${'😀'.repeat(300_000)}`
    const own = { ...said(2), type: 'own.kind', zeta: [1.5, null, {}], alpha: 2 ** 53 - 1 }
    const entries = await write(store, 'a', said(1, text), own as unknown as Entry)
    // Another order of keys would change the bytes of a request, and cost its cache and signatures.
    assert.ok(JSON.stringify(await reopened(store, 'a')) === JSON.stringify(entries))
  },

  async 'blobs, if it has them, belong to their session, and are forked and deleted with it'(
    store,
  ) {
    const { blobs } = store
    if (!blobs) return
    const [name, bytes] = ['a'.repeat(64), Buffer.from([0, 255, 10])]
    const log = await store.open('a')
    await log.append(said(1))
    await blobs.put('a', name, bytes)
    await blobs.put('a', name, bytes).finally(() => log.close())
    assert.equal(await blobs.get('b', name), undefined)
    await forkSession(store, 'a', { id: 'b' })
    await store.delete('a')
    assert.deepEqual([await blobs.names('a'), await blobs.names('b')], [[], [name]])
    assert.deepEqual([...((await blobs.get('b', name)) ?? [])], [...bytes])
  },

  async 'an entry can be read as soon as its append resolves'(store) {
    const log = await store.open('a')
    const entry = said(1)
    await log.append(entry)
    assert.deepEqual(await store.read('a').finally(() => log.close()), [entry])
  },

  async 'a range is read whole, from an open log and from a closed one'(store) {
    const entries = Array.from({ length: 12 }, (_, at) => said(at + 1, 'é'.repeat(50_000)))
    await write(store, 'a', ...entries.slice(0, 6))
    async function check(): Promise<void> {
      for (let after = 0; after <= entries.length; after++) {
        const read = await store.read('a', { after, through: after + 2 })
        const start = (read[0]?.seq ?? after + 1) - 1
        assert.ok(start <= after && start + read.length >= Math.min(after + 2, entries.length))
        assert.deepEqual(read, entries.slice(start, start + read.length))
      }
    }
    const log = await store.open('a')
    for (const entry of entries.slice(6)) await log.append(entry)
    await check().finally(() => log.close())
    await check()
  },

  async 'the last entry may be offered twice, and a gap is refused'(store) {
    const log = await store.open('a')
    const entries = [said(1), said(2)]
    for (const entry of entries) for (const again of [entry, entry]) await log.append(again)
    await assert.rejects(log.append(said(4)).finally(() => log.close()))
    assert.deepEqual(await store.read('a'), entries)
  },

  async 'a session has one writer, who cannot write after closing'(store) {
    const first = await store.open('a')
    await first.append(said(1))
    await assert.rejects(store.open('a'), { code: 'session_in_use' })
    await assert.rejects(store.delete('a'), { code: 'session_in_use' })
    await first.close()
    const second = await store.open('a')
    await assert.rejects(first.append(said(2)).finally(() => second.close()))
    assert.equal((await store.read('a')).length, 1)
  },

  async 'the list gives folder, title and time, newest first'(store) {
    await write(store, 'a', said(1, 'Fix\nthe test'), said(2))
    await write(store, 'b', said(1))
    const listed = await store.list()
    const { updated = 0, ...a } = (await store.find('a')) ?? {}
    assert.deepEqual(a, { id: 'a', cwd: '/project', title: 'Fix the test' })
    assert.ok(updated > Date.now() - 86_400_000)
    assert.equal(listed.length, 2)
    assert.deepEqual(
      listed,
      listed.toSorted((x, y) => y.updated - x.updated),
    )
  },

  async 'the last rename is the title, also of a fork, and goes with its session'(store) {
    const renamed = (seq: number, title: string): Entry => ({
      type: 'session.renamed',
      title,
      seq,
      time: Date.now(),
      agentId: 'main',
    })
    await write(store, 'a', said(1), renamed(2, 'First'), renamed(3, 'Second'), said(4))
    await forkSession(store, 'a', { id: 'b', through: 2 })
    const titles = async () => (await store.list()).map(({ title }) => title).sort()
    assert.deepEqual(await titles(), ['First', 'Second'])
    await store.delete('a')
    await write(store, 'a', said(1, 'Anew'))
    assert.deepEqual(await titles(), ['Anew', 'First'])
  },

  async 'deleting removes that session and no other'(store) {
    await write(store, 'a', said(1))
    const kept = await write(store, 'ab', said(1))
    await store.delete('a')
    await assert.rejects(store.delete('a'), { code: 'unknown_session' })
    assert.deepEqual([await reopened(store, 'a'), await store.read('ab')], [[], kept])
  },

  async 'a fork goes its own way'(store) {
    const entries = await write(store, 'a', said(1), said(2))
    await forkSession(store, 'a', { id: 'b', through: 1 })
    const added = await write(store, 'b', said(2, 'instead'))
    assert.deepEqual(await store.read('a'), entries)
    assert.deepEqual(await store.read('b'), [entries[0], ...added])
  },

  async 'a second engine resumes what a first has stored'(store) {
    const plugins = [{ ...storePlugin(() => store), name: 'store' }, scriptedModel(['answer'])]
    const [first, second] = [await createEngine({ plugins }), await createEngine({ plugins })]
    const session = await first.openSession({ id: 'a' })
    assert.equal((await session.send('question')).status, 'done')
    await first.close()
    const { messages } = await second.openSession({ id: 'a' })
    await second.close()
    assert.deepEqual(messages, session.messages)
  },
}

/** What every `SessionStore` must do, for any test runner. `create` makes an empty store. */
export function storeConformance(create: () => Awaitable<SessionStore>): StoreCheck[] {
  return Object.entries(checks).map(([name, check]) => ({
    name,
    run: async () => check(await create()),
  }))
}
