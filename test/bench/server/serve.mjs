// The measured process: the built server, and a plugin that notes each event's time.
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { collectSooner, createServer, issueKey } from 'taploop/server'
import { probes } from '../harness/probes.mjs'
import { linesOf, mainModel, times } from '../model/work.mjs'
import { act } from './actor.mjs'
import { childrenMb } from './children.mjs'
import { markerOf, now, steps } from './work.mjs'

const emitted = new Map()
const problems = []
let server

const clock = tenant => ({
  name: 'clock',
  apply({ hooks, session }) {
    const stamps = []
    emitted.set(`${tenant.name}/${session.id}`, stamps)
    hooks.event.tap({ name: 'clock', stage: 'first' }, () => void stamps.push(now()))
  },
})

async function addTenant(name, { home, modelUrl }) {
  const root = join(home, 'roots', name)
  mkdirSync(root, { recursive: true })
  for (const turn of ['flood', 'paced'])
    for (let step = 1; step <= steps[turn]; step++) {
      const lines = [`${markerOf(name)}file-${step}`, ...linesOf(step)]
      writeFileSync(join(root, `${turn}-${step}.txt`), lines.join('\n'))
    }
  const main = { ...mainModel({ protocol: 'anthropic', url: modelUrl }), apiKey: markerOf(name) }
  await server.tenants.add({ name, root, options: { models: { main } } })
  return { name, key: (await issueKey(server.tenants, name)).key }
}

act({
  async start(job) {
    collectSooner()
    server = await createServer({
      home: join(job.home, 'state'),
      sandbox: job.sandbox,
      plugins: tenant => [clock(tenant)],
      log: record => record.level === 'error' && problems.push(record),
    })
    const tenants = []
    for (const name of times(job.tenants, number => `t${number}`))
      tenants.push(await addTenant(name, job))
    const listening = await server.listen({ port: 0, ...(job.grpc && { grpcPort: 0 }) })
    return { ...listening, tenants, sandbox: server.sandbox.on }
  },
  cpuS() {
    const { user, system } = process.cpuUsage()
    return (user + system) / 1e6
  },
  liveMb: async () => (await probes().retained()).total / 1e6,
  sandboxMb: () => childrenMb(process.pid),
  report: () => ({ peakMb: probes().peakMb(), emitted, problems }),
  close: () => server.close(),
})
