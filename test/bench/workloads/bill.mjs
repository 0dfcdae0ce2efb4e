import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Bill } from '../harness/bill.mjs'
import { readConversations } from '../harness/recordings.mjs'
import { alone } from '../harness/scaling.mjs'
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

/** Plays a conversation through the default plugins and the real adapter, on its own clock. */
async function replay(events, cwd, { price, masking }) {
  const { createEngine, definePlugin } = await import('taploop')
  const { allowAll, defaultPlugins } = await import('taploop/plugins')
  const { resultsOf, scriptedServer } = await import('taploop/testing')
  const figures = { bill: new Bill(), requests: 0, passes: 0 }
  const left = [...events]
  let now = left[0].time
  const realNow = Date.now
  Date.now = () => now
  const next = () => {
    now = left[0].time
    return left.shift()
  }

  const server = await scriptedServer(request => {
    figures.requests++
    // Together they would take a gigabyte.
    server.requests.length = 0
    figures.bill.add(request.body, now)
    // The recorded user interrupted here.
    return left[0]?.reply ? next().reply : 'Stopped.'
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
    baseUrl: server.baseUrls.anthropic,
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
  await server.close()
  Date.now = realNow
  return figures
}
