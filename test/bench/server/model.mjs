import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { setTimeout } from 'node:timers/promises'
import { protocols } from '../model/protocols.mjs'
import { deltasPerReply } from '../model/work.mjs'
import { markerOf, markersIn, now, paceMs, replyOf, steps } from './work.mjs'

/**
 * A model that refuses a request with another tenant's marker or another session's task. It holds
 * a turn's first replies until every session has asked, so all are in that turn at once.
 */
export async function startModel(sessions) {
  const turns = Object.fromEntries(
    ['flood', 'paced'].map(name => [name, { waiting: 0, ...Promise.withResolvers() }]),
  )
  const asked = new Map()
  const faults = []

  async function answer(request, response) {
    const body = await text(request)
    const tenant = JSON.stringify(request.headers).match(/mark-(t\d+)-/)[1]
    assert.deepEqual(markersIn(body), [markerOf(tenant)], 'Tenants have crossed.')
    const tasks = [...body.matchAll(/ Task (\w+) of (\w+)\./g)]
    const [, name, session] = tasks.at(-1)
    assert.equal(new Set(tasks.map(task => task[2])).size, 1, 'Sessions have crossed.')
    const tag = `${tenant}_${session}_${name}`
    const step = (asked.get(tag) ?? 0) + 1
    asked.set(tag, step)
    if (step > 1) assert(body.includes(`${markerOf(tenant)}file-${step - 1}`), 'A read failed.')

    const json = JSON.stringify({ file_path: `${name}-${step}.txt` })
    const call = step <= steps[name] && { id: `call_${tag}_${step}`, name: 'Read', json }
    const deltas = replyOf(tenant, session, step)
    const frames = protocols.anthropic.frames({ tag, deltas, call, tokens: body.length >> 2 })
    if (step === 1) await gather(turns[name], name === 'paced' ? deltasPerReply * paceMs : 0)
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    for (const frame of frames) {
      if (name === 'paced' && frame.includes('text_delta')) await setTimeout(paceMs)
      response.write(frame)
    }
    response.end()
  }

  /** The starts are spread evenly over `spreadMs`, so that the load is steady. */
  async function gather(turn, spreadMs) {
    const place = turn.waiting++
    if (turn.waiting === sessions) turn.resolve(now())
    await turn.promise
    await setTimeout((spreadMs * place) / sessions)
  }

  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0 }, (request, response) =>
    answer(request, response).catch(error => {
      faults.push(error)
      response.writeHead(400).end(JSON.stringify({ error: { message: error.message } }))
    }),
  )
  await once(server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }), 'listening')

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** When the first reply of the paced turn was let go. */
    pacedFrom: turns.paced.promise,
    verify() {
      assert.deepEqual(faults, [])
      const expected = Object.values(steps).flatMap(count => Array(sessions).fill(count + 1))
      assert.deepEqual([...asked.values()], expected, 'A request was repeated, or left out.')
    },
    close() {
      server.close()
      server.closeAllConnections()
    },
  }
}
