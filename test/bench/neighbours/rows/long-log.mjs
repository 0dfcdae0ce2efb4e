import assert from 'node:assert/strict'
import { appendFileSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'

const [rounds, messages, chars] = [200, 1000, 15_000]

export default {
  about: 'Loads a log of 300 MB and 200,000 entries, most of which it has cleared',

  async run({ client, model, state, db }) {
    const write = await (db ? databaseLog(db) : fileLog(state))
    const content = [{ type: 'text', text: 'x'.repeat(chars) }]
    const said = { type: 'message', message: { role: 'user', content } }
    const short = { ...said, message: { role: 'user', content: [{ type: 'text', text: 'x' }] } }
    const clear = { type: 'splice', start: 0, end: messages, messages: [], reason: 'clear' }
    let seq = 0
    const numbered = draft => ({ ...draft, seq: ++seq, time: 1, agentId: 'main' })
    for (let round = 0; round < rounds; round++)
      await write([...Array(messages).fill(short).fill(said, 0, 100), clear].map(numbered))
    await write([numbered(said)])

    const session = await client.openSession({ id: 'long' })
    assert.deepEqual(session.messages, [said.message])
    model.add('Done.')
    assert.equal((await session.send('Hello')).text, 'Done.')
  },
}

function fileLog(state) {
  const folder = join(state, 'tenants/noisy/sessions')
  mkdirSync(folder, { recursive: true })
  const write = lines =>
    appendFileSync(
      join(folder, 'long.jsonl'),
      lines.map(line => `${JSON.stringify(line)}\n`).join(''),
    )
  write([{ format: 'taploop-session', version: 1, id: 'long' }])
  return write
}

async function databaseLog(db) {
  await db.query("insert into taploop.sessions values ('noisy', 'long', 0, 0)")
  return entries =>
    db.query(
      `with counted as (update taploop.sessions set length = $3 where id = 'long')
      insert into taploop.entries select 'noisy', 'long', * from unnest($1::integer[], $2::text[])`,
      [
        entries.map(({ seq }) => seq),
        entries.map(each => JSON.stringify(each)),
        entries.at(-1).seq,
      ],
    )
}
