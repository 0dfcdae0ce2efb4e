import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Bill, price } from '../harness/bill.mjs'
import { readConversations } from '../harness/recordings.mjs'
import { alone } from '../harness/scaling.mjs'
import { linesOf, times } from '../model/work.mjs'

const cases = ['recordings', '250 reads']

export default {
  ...alone,
  about:
    'The input bill with masking, as a share of that of keeping everything, in a window of a million tokens. Recorded calls get their recorded results, and no command runs.',
  needsRecordings: true,
  caseTitle: 'Work',
  cases,
  columns: {
    requests: 'Requests',
    passes: 'Passes',
    whole: 'Keeping everything, $',
    masked: 'With masking, $',
    share: 'Share',
    worst: 'In the worst session',
    byMarkers: "The same, by Anthropic's markers",
  },
  targets: cases.map(work => ({
    text: `of the bill, ${work}`,
    value: ({ own }) => Math.max(own('worst', work), own('byMarkers', work)),
    must: 0.5,
  })),

  async measure({ recordings, size, project }) {
    const sessions = size === 'recordings' ? readConversations(recordings) : [reads(project)]
    const rows = []
    for (const { name, events } of sessions) {
      const whole = await replay(events, project, { masking: false })
      const masked = await replay(events, project, {})
      assert.equal(whole.bill.rewrites, 0)
      assert.equal(masked.bill.rewrites, masked.passes, 'Only a pass may change a prefix.')
      const share = way => masked.bill[way] / whole.bill[way]
      rows.push({
        requests: masked.requests,
        passes: masked.passes,
        whole: whole.bill.byPrefix,
        masked: masked.bill.byPrefix,
        worst: share('byPrefix'),
        byMarkers: share('byMarkers'),
      })
      console.error(name, JSON.stringify(rows.at(-1)))
    }
    const all = figure => rows.map(row => row[figure])
    const sum = figure => all(figure).reduce((total, each) => total + each)
    return {
      ...Object.fromEntries(['requests', 'passes', 'whole', 'masked'].map(key => [key, sum(key)])),
      share: sum('masked') / sum('whole'),
      worst: Math.max(...all('worst')),
      byMarkers: Math.max(...all('byMarkers')),
    }
  },
}

/** Steps that each really read 6 KB, ten seconds apart. */
function reads(project) {
  const steps = times(250, step => {
    const path = join(project, `file-${step}.txt`)
    writeFileSync(path, [0, 1000, 2000].flatMap(more => linesOf(step + more)).join('\n'))
    const calls = [{ id: `toolu_${step}`, name: 'Read', input: { file_path: path } }]
    return { time: step * 10_000, reply: { calls } }
  })
  return { name: 'reads', events: [{ time: 0, user: 'Read the files.' }, ...steps] }
}

/** Plays a conversation through the default plugins and the real adapter, on its own clock. */
async function replay(events, cwd, options) {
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
    ...options,
  })
  const engine = await createEngine({ plugins: [...defaults, allowAll(), recorded] })
  const session = await engine.openSession({ cwd })
  while (left.length > 0) {
    // A prefix keeps a recorded message from being taken for a command.
    const { status, error } = await session.send(`> ${left[0].reply ? 'Go on.' : next().user}`)
    assert.equal(status, 'done', error?.message)
  }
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
