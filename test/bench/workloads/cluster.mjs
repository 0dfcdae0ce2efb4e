import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { alone } from '../harness/scaling.mjs'
import { deltasPerReply, mainModel, times, writeFiles } from '../model/work.mjs'

const reads = 5
const rounds = 11
const atOnce = 20
const longTurns = 100
const restS = 4

export default {
  ...alone,
  about: [
    'One API node, one worker, PostgreSQL with fsync and the development server of Temporal, on this',
    `machine and with no sandbox. The model answers at once, in ${deltasPerReply} deltas. A short turn is one reply, and`,
    `a long one has ${reads} calls of Read first. "Added" is the median of ${rounds} turns, as a client sees them, less`,
    'that of `taploop serve` with files; "unloaded" is a short turn of a session that is not in memory.',
    `Costs are for each of ${longTurns} long turns while ${atOnce} run at once, and for each session, with or without one, that then rests in memory.`,
  ].join(' '),
  caseTitle: 'Sessions',
  cases: [500],
  columns: {
    aloneShortMs: 'One process: short turn, ms',
    aloneLongMs: 'One process: long turn, ms',
    addedShortMs: 'Added: short, ms',
    addedLongMs: 'Added: long, ms',
    addedUnloadedMs: 'Added: unloaded, ms',
    workerTurnMs: 'Turn: worker CPU ms',
    frontTurnMs: 'Turn: API node CPU ms',
    postgresTurnMs: 'Turn: PostgreSQL CPU ms',
    turnCommits: 'Turn: commits',
    turnKb: 'Turn: KB stored',
    temporalLoadMs: 'Load: Temporal CPU ms',
    workerKb: 'At rest: worker KB',
    workerRestMs: 'At rest: worker CPU ms/s',
    temporalRestMs: 'At rest: Temporal CPU ms/s',
  },

  async sample({ size }) {
    if (process.platform !== 'linux') return undefined
    const { startCluster } = await import('../../live/cluster/cluster.ts')
    const { startModel } = await import('../features/model.mjs')
    const { connect } = await import('taploop/client')
    const [cluster, model] = await Promise.all([startCluster({ fsync: 'on' }), startModel(1000)])
    const clients = []
    async function join(name, server, env) {
      const options = { models: { main: mainModel({ protocol: 'anthropic', url: model.url }) } }
      const limits = ['openSessions', 'streams', 'concurrentTurns', 'requestsPerSecond']
      const flags = limits.flatMap(limit => ['--limit', `${limit}=10000`])
      const { root, key } = await cluster.addTenant(name, options, flags, env)
      writeFiles(root, reads)
      clients.push(await connect({ url: server.url, key }))
    }
    try {
      const files = { TAPLOOP_DATABASE_URL: '' }
      const [single, front, worker] = await Promise.all([
        cluster.serve(['--sandbox', 'off'], files),
        cluster.front(),
        cluster.worker('--sandbox', 'off'),
      ])
      await join('single', single, files)
      await join('spread', front)
      const pids = { front: front.child.pid, worker: worker.child.pid }
      const figures = {
        ...(await latency(clients)),
        ...(await costs(cluster, pids, clients[1], size)),
      }
      const problems = cluster.daemons.flatMap(({ log }) =>
        log.filter(({ level }) => level !== 'info'),
      )
      assert.deepEqual(problems, [], 'A process has logged problems.')
      return figures
    } finally {
      await Promise.all(clients.map(client => client.close()))
      await cluster.close()
      model.close()
    }
  },
}

async function turn(session, files) {
  const started = performance.now()
  const { status, error, usage } = await session.send(`Read ${files} files.`)
  assert.equal(status, 'done', error?.message)
  assert.equal(usage.inputTokens, 1000 * (files + 1), 'The number of requests is wrong.')
  return performance.now() - started
}

/** The two take turns, so that both meet the same noise. The first rounds only warm up. */
async function latency(clients) {
  const taken = clients.map(() => [])
  for (let round = -3; round < rounds; round++)
    for (const [index, client] of clients.entries()) {
      const session = await client.openSession({ history: false })
      await turn(session, 0)
      const [short, long] = [await turn(session, 0), await turn(session, reads)]
      const again = await client.openSession({ id: session.id, history: false })
      await session.close()
      await sleep(100)
      const unloaded = await turn(again, 0)
      await again.close()
      if (round >= 0) taken[index].push({ short, long, unloaded })
    }
  const median = (index, kind) =>
    taken[index].map(each => each[kind]).sort((a, b) => a - b)[rounds >> 1]
  const added = kind => median(1, kind) - median(0, kind)
  return {
    aloneShortMs: median(0, 'short'),
    aloneLongMs: median(0, 'long'),
    addedShortMs: added('short'),
    addedLongMs: added('long'),
    addedUnloadedMs: added('unloaded'),
  }
}

async function costs({ postgres, temporal }, daemons, client, size) {
  const { cpuOf, databaseOf, memoryKbOf } = await import('../cluster/meters.mjs')
  const pids = {
    ...daemons,
    temporal: temporal.pid,
    postgres: (await databaseOf(postgres.url)).pid,
  }
  async function during(work) {
    const read = async () => ({
      ...(await databaseOf(postgres.url)),
      ...cpuOf(pids),
      s: performance.now() / 1000,
    })
    const before = await read()
    await work()
    const after = await read()
    return Object.fromEntries(Object.keys(after).map(name => [name, after[name] - before[name]]))
  }
  async function eachOf(items, work) {
    const left = items.values()
    await Promise.all(
      times(atOnce, async () => {
        for (const item of left) await work(item)
      }),
    )
  }

  const empty = await during(() => sleep(restS * 500))
  const emptyKb = memoryKbOf(pids.worker)
  const sessions = []
  const open = async () => sessions.push(await client.openSession({ history: false }))
  const loading = await during(() => eachOf(times(size, Number), open))
  const working = await during(() =>
    eachOf(sessions.slice(0, longTurns), session => turn(session, reads)),
  )
  const resting = await during(() => sleep(restS * 1000))
  const rate = (span, name) => span[name] / span.s
  const atRest = name => (rate(resting, name) - rate(empty, name)) / size
  // What the sessions would have cost by only being there is not their turns'.
  const perTurn = name => (working[name] - rate(resting, name) * working.s) / longTurns
  return {
    workerTurnMs: perTurn('worker'),
    frontTurnMs: perTurn('front'),
    postgresTurnMs: perTurn('postgres'),
    turnCommits: working.commits / longTurns,
    turnKb: working.kb / longTurns,
    temporalLoadMs:
      (loading.temporal - ((rate(empty, 'temporal') + rate(resting, 'temporal')) / 2) * loading.s) /
      size,
    workerKb: (memoryKbOf(pids.worker) - emptyKb) / size,
    workerRestMs: atRest('worker'),
    temporalRestMs: atRest('temporal'),
  }
}
