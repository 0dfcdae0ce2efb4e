import assert from 'node:assert/strict'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { diskOf, modelsAt, startTaploop, withModel } from '../features/engine.mjs'
import { alone, linear } from '../harness/scaling.mjs'
import { deltasPerReply, writeFiles } from '../model/work.mjs'
import { transports } from '../server/transports.mjs'

const names = ['process', 'websocket', 'grpc']
const casesOf = name => [50, 500].map(sends => `${name}-${sends}`)
const reads = 5
const longTurns = 20

export default {
  ...alone,
  about: `The same turns in process and through a server with no sandbox, as a client sees them. One session takes short turns of one reply, and ${longTurns} others each a long turn, which first reads ${reads} files. CPU is the server's and the client's. \`cluster\` has the same turns.`,
  caseTitle: 'Transport and short turns',
  cases: names.flatMap(casesOf),
  columns: {
    shortMs: 'Short turn, ms',
    shortCpuMs: 'Short turn, CPU ms',
    longMs: 'Long turn, ms',
    longCpuMs: 'Long turn, CPU ms',
    files: 'Files of the short turns',
    diskKb: 'KB stored a short turn',
  },
  targets: names.flatMap(name => [
    linear('Time a short turn', 'shortMs', casesOf(name)),
    linear('Disk a short turn', 'diskKb', casesOf(name)),
  ]),
  prepare: ({ project }) => writeFiles(project, reads),
  sample: withModel,

  async measure({ size, project, own, timed }) {
    const [name, sends] = size.split('-')
    mkdirSync(own.home)
    const connection = await (name === 'process' ? inProcess : served)(name, project, own)
    async function open(id) {
      let deltas = 0
      const send = await connection.open(id, ({ type }) => type === 'text.delta' && deltas++)
      return async files => {
        deltas = 0
        const { status, error } = await send(`Read ${files} files.`)
        assert.equal(status, 'done', error?.message)
        assert.equal(deltas, (files + 1) * deltasPerReply)
      }
    }
    async function longOnes(prefix) {
      const turns = []
      while (turns.length < longTurns) turns.push(await open(prefix + turns.length))
      return timed(async () => {
        for (const turn of turns) await turn(reads)
      }, prefix)
    }

    await longOnes('warm')
    const long = await longOnes('long')
    const turn = await open('short')
    const short = await timed(async () => {
      for (let sent = 0; sent < sends; sent++) await turn(0)
    }, 'short')
    await connection.close()
    const { files, kb } = diskOf(own.home, 'short')
    return {
      shortMs: short.wallMs / sends,
      shortCpuMs: short.cpuMs / sends,
      longMs: long.wallMs / longTurns,
      longCpuMs: long.cpuMs / longTurns,
      files,
      diskKb: kb / sends,
    }
  },
}

async function inProcess(_name, cwd, own) {
  const engine = await startTaploop(own)
  return {
    async open(id, onEvent) {
      const session = await engine.openSession({ id, cwd })
      session.on(onEvent)
      return input => session.send(input)
    },
    close: () => engine.close(),
  }
}

async function served(name, root, { home, url }) {
  const { createServer, issueKey } = await import('taploop/server')
  const server = await createServer({ home: join(home, 'state'), sandbox: false, log() {} })
  const limits = { openSessions: 100, streams: 100, requestsPerSecond: 10_000 }
  await server.tenants.add({ name: 'bench', root, limits, options: { models: modelsAt(url) } })
  const { key } = await issueKey(server.tenants, 'bench')
  const connection = await transports[name](await server.listen({ port: 0, grpcPort: 0 }), key)
  return {
    open: connection.open,
    async close() {
      await connection.close()
      await server.close()
    },
  }
}
