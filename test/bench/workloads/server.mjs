import assert from 'node:assert/strict'
import { profileFlags, scrubbed } from '../harness/process.mjs'
import { alone } from '../harness/scaling.mjs'
import { startActor } from '../server/actor.mjs'
import { startModel } from '../server/model.mjs'
import { now, paceMs, sessionsPerTenant, steps } from '../server/work.mjs'

/** The last has the server's defaults, and is left out where there is no sandbox. */
const setups = {
  websocket: { transport: 'websocket', sandbox: false },
  grpc: { transport: 'grpc', sandbox: false },
  sandboxed: { transport: 'websocket' },
}

export default {
  ...alone,
  about: [
    `Tenants of ${sessionsPerTenant} sessions share a server process, over one connection each.`,
    `All sessions at once take a turn of ${steps.flood} steps from a model that answers at once (flood),`,
    `then one of ${steps.paced} from a model that streams a delta every ${paceMs} ms (paced). Latency is from the`,
    "engine's emit to the client's listener, so it includes the journal. The model and the clients",
    'run on the same cores. Only `sandboxed`, over WebSocket, has the sandbox.',
  ].join(' '),
  caseTitle: 'Setup and sessions',
  cases: Object.keys(setups).map(name => `${name}-1000`),
  columns: {
    peakMb: 'Peak MB',
    liveMb: 'Live MB at the end',
    sandboxMb: "Sandboxes' MB",
    floodCpuS: 'Flood: CPU s',
    floodRate: 'Flood: events a second',
    floodP99: 'Flood: latency p99, ms',
    pacedCores: 'Paced: cores in use',
    pacedRate: 'Paced: events a second',
    pacedP50: 'Paced: latency p50, ms',
    pacedP99: 'Paced: latency p99, ms',
  },
  targets: Object.keys(setups).map(name => ({
    text: `MB of 1,000 sessions in all, ${name}`,
    value: ({ own }) => own('peakMb', `${name}-1000`) + own('sandboxMb', `${name}-1000`),
    must: 1000,
  })),

  async sample({ size, home, profile }) {
    const [setup, sessions] = size.split('-')
    const { transport, sandbox } = setups[setup]
    const model = await startModel(Number(sessions))
    const options = { cwd: home, env: scrubbed(home, home) }
    const execArgv = ['--expose-gc', ...(profile ? profileFlags(profile) : [])]
    const server = startActor('serve.mjs', { ...options, execArgv })
    const clients = startActor('drive.mjs', options)
    try {
      const job = { home, modelUrl: model.url, tenants: sessions / sessionsPerTenant }
      const listening = await server.call('start', { ...job, sandbox, grpc: transport === 'grpc' })
      if (setup === 'sandboxed' && !listening.sandbox) return undefined
      await clients.call('open', { ...listening, transport })
      const [flood, paced] = [await turn('flood'), await turn('paced')]
      const { peakMb, emitted, problems } = await server.call('report')
      const [liveMb, sandboxMb] = [await server.call('liveMb'), await server.call('sandboxMb')]
      const received = await clients.call('report')
      assert.deepEqual(problems, [], 'The server has logged errors.')
      model.verify()
      await clients.finish()
      await server.finish()

      // The paced turn counts from its first reply: before that, all sessions send at one moment.
      const pacedFrom = await model.pacedFrom
      const fast = latencies(emitted, received, flood.from, flood.to)
      const steady = latencies(emitted, received, pacedFrom, paced.to)
      return {
        peakMb,
        liveMb,
        sandboxMb,
        floodCpuS: flood.cpuS,
        floodRate: fast.length / seconds(flood.from, flood.to),
        floodP99: percentile(fast, 0.99),
        pacedCores: paced.cpuS / seconds(paced.from, paced.to),
        pacedRate: steady.length / seconds(pacedFrom, paced.to),
        pacedP50: percentile(steady, 0.5),
        pacedP99: percentile(steady, 0.99),
      }
    } finally {
      clients.kill()
      server.kill()
      model.close()
    }

    async function turn(name) {
      const [before, from] = [await server.call('cpuS'), now()]
      await clients.call('turn', name)
      return { from, to: now(), cpuS: (await server.call('cpuS')) - before }
    }
  },
}

/** Those of all events that were emitted in a span of time, in order of size. */
function latencies(emitted, received, from, to) {
  const all = [...received].flatMap(([session, arrivals]) => {
    const stamps = emitted.get(session)
    assert.equal(arrivals.length, stamps.length, `${session} has not had all that was emitted.`)
    return stamps.flatMap((at, index) => (at >= from && at <= to ? arrivals[index] - at : []))
  })
  return Float64Array.from(all).sort()
}

const percentile = (sorted, share) => sorted[Math.ceil(sorted.length * share) - 1]

const seconds = (from, to) => (to - from) / 1000
