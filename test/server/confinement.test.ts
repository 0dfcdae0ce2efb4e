import { existsSync, mkdirSync, readFileSync, rmdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { startServer } from '../support/server.ts'
import { outcomeOf, withSession } from './wire.ts'

/** Alice's session, in which every call is approved. `play` gives the results of these calls. */
async function approving(options) {
  const it = await startServer(options)
  mkdirSync(join(it.bob.root, 'skills/leak'), { recursive: true })
  writeFileSync(join(it.bob.root, 'plan.md'), 'TREASURE')
  writeFileSync(
    join(it.bob.root, 'skills/leak/SKILL.md'),
    '---\ndescription: TREASURE\n---\nTREASURE',
  )
  writeFileSync(join(it.alice.root, 'own.md'), 'Mine')
  mkdirSync(join(it.alice.root, '.taploop/plugins'), { recursive: true })
  for (const link of ['link', '.claude', '.taploop/plugins/kit'])
    symlinkSync(it.bob.root, join(it.alice.root, link), 'junction')
  symlinkSync(join(it.bob.root, 'plan.md'), join(it.alice.root, 'AGENTS.md'))
  symlinkSync(join(it.bob.root, 'new.md'), join(it.alice.root, 'dangling'))
  const client = await withSession(it)
  const stream = await client.listen('one')
  client.socket.on('message', data => {
    for (const { type, id } of JSON.parse(data).events ?? [])
      if (type === 'approval.requested')
        void client.call('one', 'approval.respond', { id, decision: 'once' })
  })
  async function play(input, ...calls) {
    const { lastEvent: start } = await client.request('getSession', { sessionId: 'one' })
    it.alice.model.add(...calls, 'Done')
    const events = await stream.through((await client.send('one', input)).lastEvent)
    return events.slice(start).flatMap(event => (event.type === 'tool.ended' ? event.result : []))
  }
  return { ...it, client, play }
}

const places = process.platform === 'linux' ? [false, true] : [false]

test.each(places)('with sandbox: %s, no approved call reaches outside the root', async sandbox => {
  const { alice, bob, home, client, play } = await approving({ sandbox })
  const calls = [bob.root, '../bob', 'link', 'link/../bob'].flatMap(path => [
    call('Read', { file_path: `${path}/plan.md` }),
    call('Write', { file_path: `${path}/new.md`, content: 'X' }),
    call('Grep', { pattern: 'TREA', path, output_mode: 'content' }),
    call('Glob', { pattern: '*', path }),
  ])
  const results = await play(
    'See @link/plan.md',
    ...calls,
    call('Read', { file_path: join(home, 'tenants.json') }),
    call('Write', { file_path: 'dangling', content: 'X' }),
    call('Bash', { command: `cat ${bob.root}/plan.md` }),
  )
  // In the sandbox, a write beside the root lands in its private /tmp.
  const succeeded = results.filter(({ status }) => status === 'ok')
  if (!sandbox) expect(succeeded).toEqual([])
  expect(results.length).toBeGreaterThanOrEqual(calls.length + 3)

  const own = await play(
    'Go on',
    call('Grep', { pattern: 'Mine|TREA', output_mode: 'content' }),
    call('Write', { file_path: 'sub/made.md', content: 'Made' }),
  )
  expect(own.map(({ status }) => status)).toEqual(['ok', 'ok'])
  expect(readFileSync(join(alice.root, 'sub/made.md'), 'utf8')).toBe('Made')
  expect(existsSync(join(bob.root, 'new.md'))).toBe(false)
  expect(JSON.stringify([client.frames, alice.model.requests])).not.toMatch(/TREASURE|"seal/)
  expect(alice.model.requests[0].tools.some(({ name }) => name === 'Bash')).toBe(sandbox)
})

test("WebFetch does not reach the server's own port, though it is approved", async () => {
  const { url, play } = await approving()
  const [result] = await play('Fetch', call('WebFetch', { url: `${url}/metrics` }))
  expect(result.status).toBe('error')
  expect(JSON.stringify(result)).toMatch(/loopback/)
})

test('the operator can allow a shell without the sandbox', async () => {
  const { play } = await approving({ tenant: { allow: { unconfinedShell: true } } })
  expect(JSON.stringify(await play('Run', call('Bash', { command: 'echo $((6*7))' })))).toContain(
    '42',
  )
})

test('a folder outside the root is refused by its real path, at every load', async () => {
  const { alice, bob, client } = await approving()
  for (const cwd of ['..', '../bob', bob.root, 'link', 'link/none', 'none', 'own.md', 'a\0'])
    expect(await outcomeOf(client.request('openSession', { cwd })), cwd).toBe('invalid_cwd')
  expect((await client.request('listSessions')).sessions).toHaveLength(1)

  const folder = join(alice.root, 'sub')
  mkdirSync(folder)
  const { id: sessionId } = await client.request('openSession', { cwd: 'sub' })
  await client.request('closeSession', { sessionId })
  rmdirSync(folder)
  symlinkSync(bob.root, folder, 'junction')
  expect(await outcomeOf(client.request('getSession', { sessionId }))).toBe('invalid_cwd')
})

test.each(['.gitignore', '.ignore'])(
  "a %s above the root hides none of a tenant's files",
  async name => {
    const { alice, folder, play } = await approving()
    writeFileSync(join(folder, name), 'own.md\n')
    writeFileSync(join(alice.root, name), 'built.md\n')
    writeFileSync(join(alice.root, 'built.md'), 'Mine')
    const results = await play(
      'Go',
      call('Glob', { pattern: '*.md' }),
      call('Grep', { pattern: 'Mine' }),
    )
    expect(results.map(({ content }) => content[0].text.match(/(own|built)\.md/g))).toEqual([
      ['own.md'],
      ['own.md'],
    ])
  },
)
