// Runs one noisy tenant beside a quiet one, on the built `taploop serve` with its default settings:
// as one process, or as a cluster's API node and worker.
// A row is one file in rows/, whose default export has:
//   about     What the noisy tenant does.
//   lacking   Says what this machine lacks for it, if anything. It is then left out, aloud.
//   single    It does not apply to a cluster.
//   drains    Afterwards the server must drain and exit.
//   limits    Its limits, where they are not the defaults.
//   prepare   Fills its root, and may give `{ root, state }` in place of the folders that it is given.
//             `defer(undo)` runs `undo` once the server has ended.
//   run       Does it, and asserts what the noisy tenant gets. See `tools` below.
import assert from 'node:assert/strict'
import { fork, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { connect } from 'taploop/client'
import { openDatabase, postgresTenants } from 'taploop/postgres'
import { fileTenants, issueKey } from 'taploop/server'
import { scriptedServer } from 'taploop/testing'
import { scrubbed } from '../harness/process.mjs'
import { watchCaps } from './caps.mjs'

const here = path => fileURLToPath(new URL(path, import.meta.url))
const heapMb = 1024

const allRows = readdirSync(here('rows')).map(file => file.replace(/\.mjs$/, ''))

/** By name, why each row that cannot run on this machine is left out. */
export const leftOut = new Map()
const rows = new Map()
for (const name of allRows) {
  rows.set(name, (await import(here(`rows/${name}.mjs`))).default)
  const lack = await rows.get(name).lacking?.()
  if (lack) console.warn(`The row ${name} is NOT run: ${leftOut.set(name, lack).get(name)}`)
}
export const rowNames = allRows.filter(name => !leftOut.has(name))
export const aboutRow = name => rows.get(name).about
export const clusterRowNames = rowNames.filter(name => !rows.get(name).single)

/**
 * Gives the quiet tenant's worst waits, and the peak memory of the server with its children.
 * `cluster` is what `startCluster` gives. The row then has a database and a queue of its own there.
 */
export async function runRow(name, folder, cluster) {
  const row = rows.get(name)
  const undo = []
  const defer = step => void undo.unshift(step)
  const made = path => mkdirSync(join(folder, path), { recursive: true }) ?? join(folder, path)
  try {
    const given = { root: made('noisy'), state: made('state') }
    const { root, state } = { ...given, ...(await row.prepare?.({ ...given, defer })) }
    const env = scrubbed(made('home'), made('tmp'))

    const quiet = fork(here('quiet.mjs'), { env, execArgv: [] })
    defer(() => quiet.kill('SIGKILL'))
    const ask = async message => {
      if (message) quiet.send(message)
      return (await once(quiet, 'message'))[0]
    }
    const quietModel = await ask()
    const model = await scriptedServer([])
    defer(() => model.close())

    if (cluster) env.TAPLOOP_DATABASE_URL = await cluster.postgres.createDatabase()
    const db = cluster && (await openDatabase(env.TAPLOOP_DATABASE_URL))
    defer(() => db?.close())
    const tenants = db ? postgresTenants(db) : fileTenants(state)
    const add = async (tenant, baseUrl) => {
      const main = { provider: 'anthropic', model: 'claude-sonnet-5-6', apiKey: 'dummy', baseUrl }
      await tenants.add({ ...tenant, options: { models: { main } } })
      return (await issueKey(tenants, tenant.name)).key
    }
    const key = await add({ name: 'noisy', root, limits: row.limits }, model.baseUrls.anthropic)
    const quietKey = await add({ name: 'quiet', root: made('quiet') }, quietModel)

    const server = await serve(state, env, defer, cluster)
    const caps = watchCaps(server.children)
    defer(caps.stop)
    await ask({ url: server.url, key: quietKey })
    const client = await connect({ url: server.url, key, giveUpMs: 10_000 })
    defer(() => client.close())

    /**
     * `child` runs the sessions, and only a cluster has `db`. `quiet.pause()` and `resume()` mark a
     * time in which the quiet tenant's turns may fail.
     */
    const tools = {
      ...{ root, state, env, db, tenants, key, client, model, defer, ...server },
      quiet: { pause: () => ask('pause'), resume: () => ask('resume') },
    }
    await Promise.race([row.run(tools), caps.exceeded, server.died])
    const { failures, ...waits } = await Promise.race([ask('stop'), caps.exceeded, server.died])
    assert.deepEqual(failures, [], "The quiet tenant's requests failed.")
    for (const child of row.drains ? server.children : []) {
      child.kill('SIGTERM')
      assert.deepEqual(await Promise.race([once(child, 'exit'), caps.exceeded]), [0, null])
    }
    return { ...waits, peakMb: caps.peakMb() }
  } finally {
    for (const step of undo) await step()
  }
}

async function serve(state, env, defer, cluster) {
  const sandbox = ['--sandbox', 'on']
  const queue = ['--temporal', cluster?.temporal.address, '--temporal-queue', crypto.randomUUID()]
  const start = (words, ready) => daemon([...words, '--state', state], ready, env, defer)
  const all = await Promise.all([
    start(
      ['serve', '--port', '0', '--grpc-port', '0', ...(cluster ? queue : sandbox)],
      /:(\d+)\/v1\/ws, and gRPC on port (\d+)/,
    ),
    ...(cluster ? [start(['worker', ...queue, ...sandbox], /Working on/)] : []),
  ])
  const [, port, grpcPort] = all[0].ready.map(Number)
  const children = all.map(({ child }) => child)
  const died = Promise.race(all.map(each => each.died))
  died.catch(() => {})
  return { children, child: children.at(-1), died, grpcPort, url: `http://127.0.0.1:${port}` }
}

async function daemon(words, ready, env, defer) {
  const command = [here('../../../dist/clients/cli/main.js'), ...words]
  const child = spawn(process.execPath, [`--max-old-space-size=${heapMb}`, ...command], {
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
  })
  defer(() => child.kill('SIGKILL'))
  let said = ''
  child.stderr.setEncoding('utf8').on('data', text => {
    said += text
  })
  const died = once(child, 'exit').then(([code, signal]) => {
    throw new Error(`taploop ${words[0]} ended with ${signal ?? code}.\n${said.slice(-2000)}`)
  })
  died.catch(() => {})
  while (!ready.test(said)) await Promise.race([once(child.stderr, 'data'), died])
  return { child, died, ready: ready.exec(said) }
}
