import { existsSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { textOf } from 'taploop'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { ownBackground, ownStore, ownWorkspace, putPackages } from '../support/replacements.ts'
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
