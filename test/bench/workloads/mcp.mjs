import { program, serveHttp, toolsPerServer } from '../features/mcp-server.mjs'
import { heapFlags } from '../harness/probes.mjs'
import { alone, linear } from '../harness/scaling.mjs'
import { linesOf, times, writeFiles } from '../model/work.mjs'

const steps = 100
const sessions = 10
const casesOf = transport => [2, 20].map(servers => `${transport}-${servers}`)
const transports = ['stdio', 'http']

export default {
  ...alone,
  about: `Servers of ${toolsPerServer} tools each, which answer at once. A session opens and calls one tool. Then it takes ${steps} steps that each call one for 2 KB, and ${steps} that read as much from a file. ${sessions} later sessions share the connections. CPU is the engine's.`,
  caseTitle: 'Transport and servers',
  cases: transports.flatMap(casesOf),
  flags: heapFlags,
  columns: {
    firstMs: 'First session, ms',
    firstCpuMs: 'First session, CPU ms',
    laterMs: 'A later session, CPU ms',
    sessionKb: 'A later session, KB',
    callMs: 'ms a call',
    callCpuMs: 'CPU ms a call',
    readCpuMs: 'CPU ms a `Read`',
    searchMs: 'ms a search',
  },
  targets: transports.flatMap(transport => [
    linear('CPU a call', 'callCpuMs', casesOf(transport)),
    linear('CPU a server, first session', 'serverMs', casesOf(transport)),
  ]),
  scripts: {
    call: step => ({
      name: `mcp__server1__find_${(step % toolsPerServer) + 1}`,
      input: { id: step },
      expect: linesOf(step),
    }),
    search: step => ({
      name: 'McpSearch',
      input: { query: `find record ${step + 10}` },
      expect: [`find_${step + 10}`],
    }),
  },
  prepare: ({ project }) => writeFiles(project, steps),

  async sample({ run }) {
    const server = await serveHttp()
    const { figures } = await run({ port: server.address().port }).finally(() => server.close())
    return figures
  },

  async measure({ size, port, startEngine, timed, retained }) {
    const [transport, count] = size.split('-')
    const entryOf = name =>
      transport === 'stdio'
        ? { command: process.execPath, args: [program, name] }
        : { type: 'http', url: `http://127.0.0.1:${port}/${name}` }
    const names = times(count, number => `server${number}`)
    const engine = await startEngine({
      mcp: { servers: Object.fromEntries(names.map(name => [name, entryOf(name)])) },
      permissions: { allow: ['mcp__server1'] },
    })
    async function begin() {
      const session = await engine.open()
      await session.work(1, 'call')
      return session
    }
    const first = await timed(begin, 'first')
    const tools = (await first.value.call('mcp.list')).flatMap(server => server.tools).length
    if (tools !== count * toolsPerServer) throw new Error(`Only ${tools} tools were found.`)
    await first.value.work(steps)
    const calls = await timed(() => first.value.work(steps, 'call'), 'calls')
    const reads = await timed(() => first.value.work(steps), 'reads')
    const searches = await timed(() => first.value.work(10, 'search'), 'searches')
    const before = await retained()
    const later = await timed(() => Promise.all(times(sessions, begin)), 'later')
    const after = await retained()
    await engine.close()
    return {
      firstMs: first.wallMs,
      firstCpuMs: first.cpuMs,
      serverMs: first.cpuMs / count,
      laterMs: later.cpuMs / sessions,
      sessionKb: (after.total - before.total) / sessions / 1000,
      callMs: calls.wallMs / steps,
      callCpuMs: calls.cpuMs / steps,
      readCpuMs: reads.cpuMs / steps,
      searchMs: searches.wallMs / 10,
    }
  },
}
