import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { connect } from 'node:net'
import { join, resolve } from 'node:path'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { freePort } from '../../support/ports.ts'

const run = promisify(execFile)
const prefix = resolve('.cache/temporal')

/** conda-forge's `temporal server start-dev` on loopback, in memory and with no UI. */
export async function startTemporal(home) {
  const program = join(prefix, 'bin/temporal')
  if (!existsSync(program))
    await run('micromamba', ['create', '-qy', '-p', prefix, '-c', 'conda-forge', 'temporalio-cli'])
  const port = await freePort()
  const address = `127.0.0.1:${port}`
  const env = { PATH: process.env.PATH, HOME: home, TEMPORAL_VERSION_CHECK_DISABLED: '1' }
  const flags = ['--headless', '--ip', '127.0.0.1', '--port', `${port}`, '--log-level', 'never']
  const child = spawn(program, ['server', 'start-dev', ...flags], {
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
  })
  const said = text(child.stderr)
  const ended = once(child, 'close')
  const kill = () => child.kill('SIGKILL')
  process.on('exit', kill)

  /** What Temporal's own command says, as JSON. */
  async function ask(...args) {
    const all = [...args, '--address', address, '--output', 'json']
    return JSON.parse((await run(program, all, { env, maxBuffer: 2 ** 28 })).stdout)
  }
  async function isUp() {
    const socket = connect(port, '127.0.0.1')
    await once(socket, 'connect').finally(() => socket.destroy())
    return ask('operator', 'namespace', 'describe', '--namespace', 'default')
  }
  while (!(await isUp().catch(() => false))) {
    if (child.exitCode !== null) {
      // It picks its own ports some time before it listens on them.
      if (/address already in use/.test(await said)) return startTemporal(home)
      throw new Error(`Temporal ended: ${await said}`)
    }
    await sleep(100)
  }
  return {
    address,
    port,
    pid: child.pid,
    ask,
    async close() {
      process.off('exit', kill)
      kill()
      await ended
    },
  }
}
