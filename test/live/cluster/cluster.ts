import { execFile, spawn } from 'node:child_process'
import { EventEmitter, once } from 'node:events'
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { createInterface } from 'node:readline'
import { promisify } from 'node:util'
import { tempPrefix } from '../../support/temp-prefix.ts'
import { startPostgres } from './postgres.ts'
import { startTemporal } from './temporal.ts'

const cli = resolve('dist/clients/cli/main.js')

/** Resolves with `check()` once that gives anything. It is asked at each `change` of the emitter. */
export async function until(emitter, check) {
  for (;;) {
    const found = check()
    if (found) return found
    await once(emitter, 'change')
  }
}

/**
 * PostgreSQL and Temporal on loopback, and the means to run the built commands against them.
 * `close()` ends every process. `settings` are PostgreSQL's.
 */
export async function startCluster(settings) {
  const folder = realpathSync(mkdtempSync(tempPrefix()))
  const state = join(folder, 'state')
  const daemons = []
  const changes = new EventEmitter().setMaxListeners(0)
  const killAll = () => daemons.map(({ child }) => child.kill('SIGKILL'))
  process.on('exit', killAll)
  const starts = await Promise.allSettled([
    startPostgres(settings),
    startTemporal(folder),
    promisify(execFile)(process.execPath, ['scripts/cluster/install.mjs']),
  ])
  const [postgres, temporal] = starts.map(({ value }) => value)

  async function close() {
    process.off('exit', killAll)
    killAll()
    await Promise.all([...daemons.map(({ ended }) => ended), postgres?.close(), temporal?.close()])
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 })
  }
  const failed = starts.find(({ reason }) => reason)
  if (failed) throw await close().then(() => failed.reason)

  const env = { PATH: process.env.PATH, HOME: folder, TAPLOOP_DATABASE_URL: postgres.url }

  async function command(args, { input = '', env: more } = {}) {
    const options = { env: { ...env, ...more }, cwd: folder }
    const place = args.includes('--home') ? [] : ['--state', state]
    const running = promisify(execFile)(process.execPath, [cli, ...args, ...place], options)
    running.child.stdin.on('error', () => {}).end(input)
    return (await running).stdout.trim()
  }

  /** Resolves once it has said that it is ready. `log` has its records, and `said` its stderr. */
  async function daemon(args, ready, more) {
    const options = { env: { ...env, ...more }, cwd: folder, stdio: ['ignore', 'pipe', 'pipe'] }
    const child = spawn(process.execPath, [cli, ...args, '--state', state], options)
    const it = { child, log: [], said: '', ended: once(child, 'close').then(([code]) => code) }
    const changed = () => changes.emit('change')
    daemons.push(it)
    child.on('close', changed)
    child.stderr.on('data', text => {
      it.said += text
      changed()
    })
    createInterface(child.stdout).on('line', line => {
      it.log.push(JSON.parse(line))
      changed()
    })
    await until(changes, () => ready.test(it.said) || child.exitCode !== null)
    if (child.exitCode !== null) throw new Error(`taploop ${args[0]} ended: ${it.said}`)
    return it
  }

  async function serve(flags, more) {
    const ready = /on (ws:.*:(\d+)\/v1\/ws)/
    const it = await daemon(['serve', '--port', '0', ...flags], ready, more)
    const [, url, port] = ready.exec(it.said)
    return Object.assign(it, { url, port: Number(port) })
  }

  return {
    ...{ folder, state, postgres, temporal, daemons, changes, command, serve, close },
    front: (...flags) => serve(['--temporal', temporal.address, ...flags]),
    worker: (...flags) =>
      daemon(['worker', '--temporal', temporal.address, ...flags], /Working on/),

    async addTenant(name, options, flags = [], more = {}) {
      const root = join(folder, 'roots', name)
      mkdirSync(root, { recursive: true })
      const add = ['tenant', 'add', name, '--root', root, '--options', '-', ...flags]
      await command(add, { input: JSON.stringify(options), env: more })
      return { name, root, key: await command(['key', 'issue', name], { env: more }) }
    },
  }
}
