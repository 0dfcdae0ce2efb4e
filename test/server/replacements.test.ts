import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { textOf } from 'taploop'
import { workspace } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import {
  optionalPlugins,
  ownBackground,
  ownStore,
  ownWorkspace,
  parrot,
  putPackages,
} from '../support/replacements.ts'
import { startServer } from '../support/server.ts'
import { withSession } from './wire.ts'

const homeOf = it => join(it.home, 'tenants/alice')
const options = { permissions: { allow: ['Read(//**)', 'Bash'] } }

async function play(it, client, ...calls) {
  const stream = await client.listen('one')
  it.alice.model.add(...calls, 'Done')
  const events = await stream.through((await client.send('one', 'Go')).lastEvent)
  return events.flatMap(event => (event.type === 'tool.ended' ? textOf(event.result) : []))
}

test.each(process.platform === 'linux' ? [false, true] : [false])(
  'with sandbox: %s, installed replacements serve a tenant, inside the fence',
  async sandbox => {
    const it = await startServer({ sandbox, tenant: { options } })
    putPackages(homeOf(it), ownStore, ownWorkspace, ownBackground)
    writeFileSync(join(it.alice.root, 'own.md'), 'Mine')
    writeFileSync(join(it.bob.root, 'plan.md'), 'TREASURE')
    const client = await withSession(it)
    const [own, theirs, command] = await play(
      it,
      client,
      call('Read', { file_path: 'own.md' }),
      call('Read', { file_path: join(it.bob.root, 'plan.md') }),
      call('Bash', { command: 'touch ran' }),
    )
    expect(own).toContain('Mine as replaced')
    expect(theirs).not.toContain('TREASURE')
    expect(command).toMatch(/Bash|runs no commands/)
    expect(existsSync(join(it.alice.root, 'ran'))).toBe(false)
    expect(readdirSync(join(homeOf(it), 'elsewhere/sessions')).join()).toContain('one')
    expect(JSON.stringify(await client.request('listSessions', {}))).toContain('"title":"Go"')
  },
)

test("the operator's own replacement for `workspace` is fenced, and wins over an installed one", async () => {
  const plugins = () => [{ ...workspace(), name: 'operators', replaces: 'workspace' }]
  const it = await startServer({ plugins, tenant: { options } })
  putPackages(homeOf(it), ownWorkspace)
  writeFileSync(join(it.alice.root, 'own.md'), 'Mine')
  writeFileSync(join(it.bob.root, 'plan.md'), 'TREASURE')
  const reads = ['own.md', join(it.bob.root, 'plan.md')].map(file_path =>
    call('Read', { file_path }),
  )
  const [own, theirs] = await play(it, await withSession(it), ...reads)
  expect(own).toMatch(/Mine$/)
  expect(theirs).not.toContain('TREASURE')
})

test("a package in a tenant's own folder replaces nothing, even with trust and project code", async () => {
  const tenant = { allow: { trust: true }, options: { loader: { projectCode: true } } }
  const it = await startServer({ tenant })
  putPackages(join(it.alice.root, '.taploop'), ownWorkspace)
  await expect(withSession(it, { trusted: true })).rejects.toThrow('cannot replace or remove')
})

test('the next session has a replacement that was installed, and none that was removed', async () => {
  const it = await startServer()
  const client = await withSession(it)
  async function namesIn(id) {
    await client.request('openSession', { id })
    return JSON.stringify(await client.call(id, 'plugin.list'))
  }
  expect(await namesIn('one')).not.toContain('own-workspace')
  putPackages(homeOf(it), ownWorkspace)
  expect(await namesIn('two')).toMatch(/"name":"own-workspace"[^}]*"state":"active"/)
  rmSync(join(homeOf(it), 'plugins/own-workspace'), { recursive: true })
  expect(await namesIn('three')).not.toContain('own-workspace')
})

test('a tenant is served by an installed adapter, without any of the optional plugins', async () => {
  const off = optionalPlugins.filter(name => !/^(store|tenancy|access|loader)$/.test(name))
  const models = { main: { provider: 'parrot', model: 'any' } }
  const own = { ...Object.fromEntries(off.map(name => [name, false])), models }
  const it = await startServer({ scripted: false, tenant: { options: own } })
  putPackages(homeOf(it), parrot)
  const client = await withSession(it)
  const stream = await client.listen('one')
  const events = await stream.through((await client.send('one', 'Go')).lastEvent)
  expect(events).toContainEqual(expect.objectContaining({ type: 'turn.ended', text: 'Polly' }))
})

test("no session opens with an installed gate that would lose the tenant's deny rules", async () => {
  const it = await startServer({ tenant: { options: { permissions: { deny: ['Bash'] } } } })
  const code = `import { allowAll } from 'taploop/plugins'
    export default { ...allowAll(), replaces: 'permissions' }`
  putPackages(homeOf(it), { 'package.json': { name: 'gate', main: 'index.js' }, 'index.js': code })
  await expect(withSession(it)).rejects.toMatchObject({ code: 'tenant_misconfigured' })
})
