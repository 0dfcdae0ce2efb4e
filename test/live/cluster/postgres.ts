import { execFile, spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import pg from 'pg'
import { freePort } from '../../support/ports.ts'

const run = promisify(execFile)
/** PostgreSQL refuses to run as root. */
const owner = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {}

/** The folder of PostgreSQL's programs: Debian's, or else conda-forge's, which it installs. */
async function programs(scratch) {
  const debian = '/usr/lib/postgresql'
  const found = (existsSync(debian) ? readdirSync(debian) : [])
    .sort((a, b) => b - a)
    .map(version => join(debian, version, 'bin'))
    .find(bin => existsSync(join(bin, 'initdb')))
  if (found) return found
  // Its path is built into the programs, and their user may have no way into the checkout.
  const prefix = join(scratch, 'programs')
  await run('micromamba', ['create', '-qy', '-p', prefix, '-c', 'conda-forge', 'postgresql'])
  return join(prefix, 'bin')
}

/**
 * A real PostgreSQL on loopback, with a password, in a temporary folder. Call `close()` at the end.
 *
 *   url, port, password  of its database `postgres`
 *   createDatabase()     makes an empty one, and gives its URL
 *   stop(), start()      keep its data and port. `stop({ crash: true })` skips the shutdown
 *   restart(options)     does both
 *
 * `settings` are those of postgresql.conf. `fsync` is off unless they turn it on.
 */
export async function startPostgres(settings = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'taploop-postgres-'))
  if (owner.uid) chownSync(folder, owner.uid, owner.gid)
  const data = join(folder, 'data')
  const password = `pw${randomBytes(8).toString('hex')}`
  const options = { ...owner, cwd: folder, env: { PATH: process.env.PATH, LC_ALL: 'C' } }
  const port = await freePort()
  const urlOf = name => `postgres://tester:${password}@127.0.0.1:${port}/${name}`
  let bin
  let server
  let databases = 0

  async function start() {
    const all = {
      fsync: 'off',
      ...settings,
      port,
      listen_addresses: '127.0.0.1',
      unix_socket_directories: '',
    }
    const flags = Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`])
    const stdio = ['ignore', 'ignore', 'pipe']
    server = spawn(join(bin, 'postgres'), ['-D', data, ...flags], { ...options, stdio })
    await new Promise((ready, failed) => {
      let said = ''
      server.stderr.on('data', text => {
        said = said.slice(-2000) + text
        if (said.includes('ready to accept connections')) ready()
      })
      server.on('error', failed).on('close', () => failed(new Error(`PostgreSQL ended: ${said}`)))
    })
  }

  async function stop({ crash = false } = {}) {
    if (server?.kill(crash ? 'SIGQUIT' : 'SIGINT')) await once(server, 'exit')
  }

  const abandon = () => server?.kill('SIGQUIT')

  async function close() {
    process.off('exit', abandon)
    await stop({ crash: true })
    rmSync(folder, { recursive: true, force: true })
  }

  process.on('exit', abandon)
  try {
    bin = await programs(folder)
    writeFileSync(join(folder, 'password'), password, { mode: 0o644 })
    const login = ['-U', 'tester', '-A', 'scram-sha-256', '--pwfile', 'password']
    await run(join(bin, 'initdb'), ['-D', data, '-E', 'UTF8', '--no-sync', ...login], options)
    await start()
  } catch (error) {
    await close()
    throw error
  }

  return {
    url: urlOf('postgres'),
    port,
    password,
    start,
    stop,
    close,
    restart: how => stop(how).then(start),
    async createDatabase(clauses = '') {
      const name = `test${++databases}`
      const client = new pg.Client(urlOf('postgres'))
      await client.connect()
      await client.query(`CREATE DATABASE ${name} ${clauses}`).finally(() => client.end())
      return urlOf(name)
    },
  }
}
