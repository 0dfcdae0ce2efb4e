import assert from 'node:assert/strict'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { Bill } from '../harness/bill.mjs'
import { readConversations } from '../harness/recordings.mjs'
import { alone } from '../harness/scaling.mjs'
import { named } from '../model/protocols.mjs'
import { linesOf, times } from '../model/work.mjs'

const cases = ['recordings', '250 reads']

/** What a read from the cache costs, as a share of plain input, at today's models. */
const readPrices = { tenth: 0.1, twentieth: 0.05, fortieth: 0.025 }
const priceWith = cacheRead => ({ input: 1, output: 5, cacheRead, cacheWrite: 1.25 })
const costOf = ({ read, written }, price) => read * price.cacheRead + written * price.cacheWrite

export default {
  ...alone,
  about:
    'The input bill with masking, as a share of that of keeping everything, in a window of a million tokens. Recorded calls get their recorded results, and no command runs.',
  needsRecordings: true,
  caseTitle: 'Work',
  cases,
  columns: {
    requests: 'Requests',
    passes: 'Passes, at 1/10',
    tenth: 'Share, if a cached token costs 1/10',
    twentieth: '1/20',
    fortieth: '1/40',
    worst: "The worst session at 1/10 or 1/20, by Anthropic's markers",
  },
  targets: cases.map(work => ({
    text: `of the bill at each price, ${work}`,
    value: ({ own }) =>
      Math.max(...[...Object.keys(readPrices), 'worst'].map(each => own(each, work))),
    must: 0.5,
  })),

  async measure({ recordings, size, project }) {
    const sessions = size === 'recordings' ? readConversations(recordings) : [reads(project)]
    const wholes = []
    for (const events of sessions) wholes.push(await replay(events, project, { masking: false }))
    const figures = { requests: sum(wholes, ({ requests }) => requests), worst: 0 }
    for (const [name, cacheRead] of Object.entries(readPrices)) {
      const price = priceWith(cacheRead)
      const masked = []
      for (const events of sessions) masked.push(await replay(events, project, { price }))
      const total = runs => sum(runs, ({ bill }) => costOf(bill.byPrefix, price))
      figures[name] = total(masked) / total(wholes)
      figures.passes ??= sum(masked, ({ passes }) => passes)
      for (const [at, { bill }] of name === 'fortieth' ? [] : masked.entries()) {
        const share = costOf(bill.byMarkers, price) / costOf(wholes[at].bill.byMarkers, price)
        figures.worst = Math.max(figures.worst, share)
      }
    }
    return figures
  },
}

const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0)

/** Steps that each really read 6 KB, ten seconds apart. */
function reads(project) {
  const steps = times(250, step => {
    const path = join(project, `file-${step}.txt`)
    writeFileSync(path, [0, 1000, 2000].flatMap(more => linesOf(step + more)).join('\n'))
    const calls = [{ id: `toolu_${step}`, name: 'Read', input: { file_path: path } }]
    return { time: step * 10_000, reply: { calls } }
  })
  return [{ time: 0, user: 'Read the files.' }, ...steps]
}

/** Anthropic's protocol with no checks. Those of `scriptedServer` would take most of the time. */
async function serve(answer) {
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const raw = Buffer.concat(await request.toArray())
    const { reasoning, text, calls = [] } = answer(JSON.parse(raw))
    const blocks = [
      reasoning && [
        { type: 'thinking', thinking: '' },
        { type: 'thinking_delta', thinking: reasoning },
        { type: 'signature_delta', signature: 's'.repeat(50) },
      ],
      text && [
        { type: 'text', text: '' },
        { type: 'text_delta', text },
      ],
      ...calls.map(({ id, name, input }) => [
        { type: 'tool_use', id, name, input: {} },
        { type: 'input_json_delta', partial_json: JSON.stringify(input) },
      ]),
    ].filter(Boolean)
    const usage = { input_tokens: Math.ceil(raw.length / 4), output_tokens: 1 }
    const events = [
      { type: 'message_start', message: { role: 'assistant', content: [], usage } },
      ...blocks.flatMap(([content_block, ...deltas], index) => [
        { type: 'content_block_start', index, content_block },
        ...deltas.map(delta => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ]),
      { type: 'message_delta', delta: { stop_reason: calls[0] ? 'tool_use' : 'end_turn' }, usage },
      { type: 'message_stop' },
    ]
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(events.map(named).join(''))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return server
}

/** Plays a conversation through the default plugins and the real adapter, on its own clock. */
async function replay(events, cwd, { price, masking }) {
  const { createEngine, definePlugin } = await import('taploop')
  const { allowAll, defaultPlugins } = await import('taploop/plugins')
  const { resultsOf } = await import('taploop/testing')
  const figures = { bill: new Bill(), requests: 0, passes: 0 }
  const left = [...events]
  let now = left[0].time
  const realNow = Date.now
  Date.now = () => now
  const next = () => {
    now = left[0].time
    return left.shift()
  }

  const server = await serve(body => {
    figures.requests++
    figures.bill.add(body, now)
    // The recorded user interrupted here.
    return left[0]?.reply ? next().reply : { text: 'Stopped.' }
  })
  const calls = events.flatMap(({ reply }) => reply?.calls ?? [])
  const outputs = new Map(calls.map(({ id, output }) => [id, output]))
  const recorded = definePlugin({
    name: 'recorded',
    apply({ hooks }) {
      hooks.tool.tap(
        { name: 'answer', stage: 'enter' },
        run => call => outputs.get(call.id) ?? (call.name === 'Read' ? run(call) : undefined),
      )
      hooks.appended.tap('count', ({ type }) => type === 'masking' && figures.passes++)
    },
  })
  const main = {
    provider: 'anthropic',
    model: 'claude-sonnet-5-6',
    apiKey: 'dummy',
    baseUrl: `http://127.0.0.1:${server.address().port}`,
    contextWindow: 1_000_000,
    price,
  }
  // To `budget`, calls that never run look like a loop.
  const defaults = defaultPlugins({
    models: { main },
    permissions: false,
    budget: { repeats: false },
    masking,
  })
  const engine = await createEngine({ plugins: [...defaults, allowAll(), recorded] })
  const session = await engine.openSession({ cwd })
  while (left.length > 0) {
    // A prefix keeps a recorded message from being taken for a command.
    const { status, error } = await session.send(`> ${left[0].reply ? 'Go on.' : next().user}`)
    assert.equal(status, 'done', error?.message)
  }
  assert.equal(figures.bill.rewrites, figures.passes, 'Only a pass may change a prefix.')
  const results = resultsOf(session)
  assert.equal(results.length, calls.length)
  for (const { callId, status, content } of results)
    if (outputs.get(callId)) assert.deepEqual({ status, content }, outputs.get(callId))
    else assert.equal(status, 'ok')
  await engine.close()
  server.close().closeAllConnections()
  Date.now = realNow
  return figures
}
