import { once } from 'node:events'
import { appendFileSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { fileStore } from 'taploop/plugins'
import {
  copyHome,
  copyServer,
  postgresGrants,
  postgresStore,
  postgresTenants,
} from 'taploop/postgres'
import { fileTenants, hosting, issueKey, tenantHome } from 'taploop/server'
import { call } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { grantsInFiles } from '../../../../plugins/permissions/permissions/grants/store.ts'
import { usage, usageTenants } from '../../../../server/cluster/front/records.ts'
import { FileLedger } from '../../../../server/local/usage.ts'
import { connect, outcomeOf } from '../../../server/wire.ts'
import { tempFolder } from '../../../support/fixtures.ts'
import { cleanEnvironment, taploop } from '../../../support/programs.ts'
import { modelFlags, testServer } from '../../../support/sample-task.ts'
import { built, db, grant, newTenant, postgres, said, withoutTenants, write } from './support.ts'

describe('copying', () => {
  const nothing = { sessions: 0, grants: 0, values: 0, tenants: 0, keys: 0, usage: 0, problems: [] }
  const contentsOf = folder =>
    readdirSync(folder, { recursive: true }).map(name => {
      const stats = statSync(join(folder, name))
      return [name, stats.mtimeMs, stats.isFile() && readFileSync(join(folder, name), 'utf8')]
    })

  test("a session's blobs are copied with it, for its tenant alone", async () => {
    const [tenant, home, name] = [newTenant(), tempFolder(), 'a'.repeat(64)]
    const bytes = Buffer.from([0, 255, 92, 39])
    await write(fileStore(home), 'one', said(1))
    await fileStore(home).blobs.put('one', name, bytes)
    await copyHome(db, home, tenant)
    const blobOf = tenant => postgresStore(db, { tenant }).blobs.get('one', name)
    expect([await blobOf(tenant), await blobOf(newTenant())]).toEqual([bytes, undefined])
  })

  test("the command line's session resumes from PostgreSQL with the same request bytes", async () => {
    const [tenant, home] = [newTenant(), tempFolder()]
    const env = cleanEnvironment({ TAPLOOP_HOME: home, TAPLOOP_DATABASE_URL: postgres.url })
    const options = { env, cwd: tempFolder() }
    const command = 'printf "é\\0 [$TAPLOOP_DATABASE_URL]"'
    const model = await testServer([call('Bash', { timeout: 9000, command }), 'Ran', 'A', 'A'])
    const run = async (...args) => {
      const { code, stdout, stderr } = await taploop(args, options).ended
      expect(code, stderr).toBe(0)
      return stdout
    }
    const flags = [...modelFlags(model), '--mode', 'bypass', '--session', 'one']
    await run('run', ...flags, 'Run it 😀')
    const before = contentsOf(home)
    const copied = await run('database', 'copy', '--tenant', tenant, '--output', 'json')
    expect(JSON.parse(copied)).toEqual({ ...nothing, sessions: 1 })
    expect(await copyHome(db, home, tenant)).toEqual(nothing)
    expect(contentsOf(home)).toEqual(before)
    const sessions = postgresStore(db, { tenant })
    expect(await sessions.list()).toEqual(await fileStore(home).list())
    const { length } = await sessions.read('one')

    await run('run', ...flags, 'Go on')
    renameSync(join(home, 'sessions'), join(home, 'elsewhere'))
    const plugins = tempFolder({
      'postgres.mjs': `import { openDatabase, storePostgres } from ${built}
        const db = await openDatabase(process.env.TAPLOOP_DATABASE_URL)
        export default [
          { name: 'database', setup: ({ onClose }) => onClose(() => db.close()) },
          storePostgres({ db, tenant: '${tenant}' }),
        ]`,
    })
    await run('run', ...flags, '--plugin', join(plugins, 'postgres.mjs'), 'Go on')
    const [, , fromFiles, fromPostgres] = model.requests.map(({ raw }) => raw.toString())
    expect(fromPostgres).toBe(fromFiles)
    expect(fromPostgres).toMatch(/Run it 😀.* \[\].*Go on/)
    expect((await sessions.read('one')).length).toBeGreaterThan(length)
  })

  test('a repeat adds what is new, overwrites nothing, and reports what it leaves', async () => {
    const [tenant, home] = [newTenant(), tempFolder()]
    const [files, sessions] = [fileStore(home), postgresStore(db, { tenant })]
    const odd = '\0 \ud83d {"a,b"} \\ NULL'
    for (const id of ['ahead', 'behind', 'busy', 'deleted', 'forked'])
      await write(files, id, said(1, odd))
    expect(await copyHome(db, home, tenant)).toEqual({ ...nothing, sessions: 5 })

    const large = [2, 3, 4].map(seq => said(seq, 'x'.repeat(3 * 2 ** 20)))
    await write(files, 'behind', ...large)
    for (const id of ['busy', 'forked']) await write(files, id, said(2), said(3))
    for (const id of ['ahead', 'forked']) await write(sessions, id, said(2, 'on the database'))
    await sessions.delete('deleted')
    await sessions.open('busy')
    await write(files, 'damaged', said(1))
    appendFileSync(join(home, 'sessions/damaged.jsonl'), 'oops\n')

    const { problems, ...counts } = await copyHome(db, home, tenant)
    expect(counts.sessions).toBe(1)
    expect(problems.toSorted()).toEqual(
      [/"busy" is open/, /"damaged".*line 3/, /"forked".*differs at entry 2/].map(words =>
        expect.stringMatching(words),
      ),
    )
    const lengths = {}
    for (const { id } of await sessions.list()) lengths[id] = (await sessions.read(id)).length
    expect(lengths).toEqual({ ahead: 2, behind: 4, busy: 1, forked: 2 })
    expect((await sessions.read('behind'))[0]).toEqual(said(1, odd))
    expect(await outcomeOf(copyHome(db, tempFolder(), tenant))).toBe('nothing_to_copy')
  })

  test('a revocation on either side holds through a repeat', async () => {
    const [name, state] = [newTenant(), tempFolder()]
    const [files, tenants] = [fileTenants(state), postgresTenants(await withoutTenants())]
    const tenant = { name, root: tempFolder() }
    await files.add(tenant)
    const [a, b, c] = await Promise.all([1, 2, 3].map(() => issueKey(files, name)))
    const [inFiles, grants] = [grantsInFiles(tenantHome(state, name)), postgresGrants(db, name)]
    await inFiles.update('/p', () => ['a', 'b', 'c'].map(grant))
    expect(await copyServer(db, state)).toEqual({ ...nothing, tenants: 1, keys: 3, grants: 3 })

    await Promise.all([tenants.removeKey(a.id), files.removeKey(b.id)])
    await grants.update('/p', () => ['b', 'c'].map(grant))
    await inFiles.update('/p', () => ['a', 'c'].map(grant))
    await files.set({ ...tenant, limits: { streams: 7 } })
    expect(await copyServer(db, state)).toEqual({ ...nothing, tenants: 1, keys: 1, grants: 1 })
    expect(await tenants.listKeys()).toEqual([await files.findKey(c.id)])
    expect([await grants.read('/p'), await tenants.list()]).toEqual([
      [grant('c')],
      await files.list(),
    ])

    const namesake = tempFolder()
    await fileTenants(namesake).add({ name, root: tempFolder() })
    await issueKey(fileTenants(namesake), name)
    const problems = [expect.stringContaining('another tenant of this name')]
    expect(await copyServer(db, namesake)).toEqual({ ...nothing, problems })
    await files.remove(name)
    await copyServer(db, state)
    expect([await tenants.list(), await tenants.listKeys()]).toEqual([[], []])
  })

  test("usage comes along once, also a removed tenant's", async () => {
    await withoutTenants()
    const [name, gone, state] = [newTenant(), newTenant(), tempFolder()]
    await fileTenants(state).add({ name, root: tempFolder() })
    const ledger = new FileLedger(state, () => {})
    const day = { ...hosting.noAmounts, day: hosting.dayOf(), requests: 1, estimated: 1, cost: 0.5 }
    for (const tenant of [name, gone]) {
      mkdirSync(tenantHome(state, tenant), { recursive: true })
      ledger.add(tenant, day)
    }
    await ledger.save()
    expect(await copyServer(db, state)).toEqual({ ...nothing, tenants: 1, usage: 2 })
    expect(await copyServer(db, state)).toEqual(nothing)
    ledger.add(name, day)
    await ledger.save()
    expect(await copyServer(db, state)).toEqual({ ...nothing, usage: 1 })
    expect(await usage(db.query, name)).toEqual([{ ...day, requests: 2, estimated: 2, cost: 1 }])
    expect(await usage(db.query, gone)).toEqual([day])
    expect(await usageTenants(db.query)).toEqual(expect.arrayContaining([name, gone]))
  })

  test('a server goes on from its copy, and obeys the commands', async () => {
    await withoutTenants()
    const [name, state] = [newTenant(), tempFolder()]
    const model = await testServer(['Yes'])
    const main = { provider: 'anthropic', model: 'claude-sonnet-5-6', apiKey: 'dummy' }
    const options = { models: { main: { ...main, baseUrl: model.baseUrls.anthropic } } }
    await fileTenants(state).add({ name, root: tempFolder(), options })
    const { key } = await issueKey(fileTenants(state), name)
    await write(fileStore(tenantHome(state, name)), 'one', said(1, 'From the files'))
    expect(await copyServer(db, state)).toEqual({ ...nothing, tenants: 1, keys: 1, sessions: 1 })

    const env = cleanEnvironment({ TAPLOOP_DATABASE_URL: postgres.url })
    const server = taploop(['serve', '--port', '0', '--sandbox', 'off'], { env })
    const client = await connect(JSON.parse(await once(server.child.stdout, 'data')), key)
    await client.request('openSession', { id: 'one' })
    expect(await client.send('one', 'Still there?')).toMatchObject({ text: 'Yes' })
    expect(model.requests[0].raw.toString()).toContain('From the files')
    expect(JSON.stringify(await postgresStore(db, { tenant: name }).read('one'))).toContain('Yes')

    await taploop(['key', 'revoke', key, '--database', postgres.url]).ended
    expect(await client.closed).toBe(1008)
    server.child.kill('SIGTERM')
    const { code, stdout, stderr } = await server.ended
    expect([code, (stdout + stderr).includes(postgres.password)]).toEqual([0, false])
  })
})
