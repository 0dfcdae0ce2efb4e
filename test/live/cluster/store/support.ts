import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { openDatabase } from 'taploop/postgres'
import { afterAll, beforeAll, onTestFinished } from 'vitest'
import { cleanEnvironment, start } from '../../../support/programs.ts'
import { badNetwork } from '../../../support/proxy.ts'
import { startPostgres } from '../postgres.ts'

export const built = JSON.stringify(pathToFileURL(resolve('dist/server/postgres/index.js')))
export let postgres
export let db
let tenants = 0

beforeAll(async () => {
  postgres = await startPostgres()
  db = await openDatabase(postgres.url)
}, 300_000)

afterAll(async () => {
  await db?.close()
  await postgres?.close()
})

export const newTenant = () => `tenant${++tenants}`
export const grant = subject => ({ kind: 'shell', subject, scope: 'project' })
export const said = (seq, text = `message ${seq}`) => ({
  type: 'message',
  message: { role: 'user', content: [{ type: 'text', text }] },
  seq,
  time: 1,
  agentId: 'main',
})

/** A pool of its own, as another process would have. */
export async function another(url = postgres.url, options = {}) {
  const opened = await openDatabase(url, options)
  onTestFinished(() => opened.close())
  return opened
}

export async function behindBadNetwork(options) {
  const network = await badNetwork(postgres.port)
  const url = postgres.url.replace(`:${postgres.port}/`, `:${network.port}/`)
  return { network, far: await another(url, options) }
}

export async function write(sessions, id, ...entries) {
  const log = await sessions.open(id, '/project')
  for (const entry of entries) await log.append(entry)
  await log.close()
}

export async function withoutTenants() {
  await db.query('DELETE FROM taploop.keys; DELETE FROM taploop.tenants')
  return db
}

export function program(url, code) {
  const script = `import * as it from ${built}\nconst url = process.env.URL\n${code}`
  const env = cleanEnvironment({ URL: url })
  return start(process.execPath, ['--input-type=module', '-e', script], { env })
}
