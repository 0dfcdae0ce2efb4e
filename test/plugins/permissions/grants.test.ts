import { execFile } from 'node:child_process'
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { Permissions } from '../../../plugins/contracts/permissions.ts'
import { grantsInFiles } from '../../../plugins/permissions/permissions/grants/store.ts'
import { store } from '../../../plugins/session/store/index.ts'
import { tapping, tempFolder } from '../../support/fixtures.ts'
import { declaring, gated, project } from './gated.ts'

const shellGrant = subject => ({ kind: 'shell', subject, scope: 'project' })
const grantsFile = home => join(home, 'grants', readdirSync(join(home, 'grants'))[0])

async function granting(options = {}) {
  const gate = await gated({ interactive: true, ...options })
  gate.answer('always')
  return gate
}

test('the edit grant lasts for the session, through a resume, until it is revoked', async () => {
  const home = tempFolder()
  const options = { cwd: project(), home }
  const resumed = () => gated({ ...options, id: 'one', plugins: [store({ home })] })
  const first = await granting({ ...options, id: 'one', plugins: [store({ home })] })
  expect([await first.write('a'), await first.write('b')]).toEqual(['ask', 'allow'])
  await first.engine.close()
  expect(await (await gated(options)).write('a')).toBe('ask')

  const second = await resumed()
  expect([await second.bash('ls > c'), await second.write('.git/config')]).toEqual(['allow', 'ask'])
  await second.session.call('grant.revoke', (await second.session.call('grant.list'))[0])
  expect(await second.write('a')).toBe('ask')
  await second.engine.close()
  expect(await (await resumed()).write('a')).toBe('ask')
})

test('a shell grant lasts for its project, in a private file in the home folder', async () => {
  const [home, cwd] = [tempFolder(), project()]
  const before = readdirSync(cwd)
  const first = await granting({ cwd, home })
  await first.bash('make  all | head && npm run build')
  expect(await first.session.call('grant.list')).toEqual(
    ['make all', 'npm run build (with any arguments)'].map(shellGrant),
  )
  expect(JSON.parse(readFileSync(grantsFile(home), 'utf8')).version).toBe(1)
  expect(statSync(grantsFile(home)).mode & 0o777).toBe(0o600)
  expect(readdirSync(cwd)).toEqual(before)

  const second = await gated({ cwd, home })
  expect(await second.bash('make all')).toBe('allow')
  expect(await (await gated({ home })).bash('make all')).toBe('ask')
  await first.session.call('grant.revoke', shellGrant('make all'))
  expect([await second.bash('make all'), await second.bash('npm run build')]).toEqual([
    'ask',
    'allow',
  ])
  await expect(first.session.call('grant.revoke', shellGrant('make all'))).rejects.toMatchObject({
    code: 'unknown_grant',
  })
})

test('without a home, grants belong to one engine', async () => {
  const { cwd, engine, bash } = await granting()
  await bash('make')
  expect(await (await engine.openSession({ cwd })).call('grant.list')).toEqual([shellGrant('make')])
  expect(await (await gated({ cwd })).bash('make')).toBe('ask')
})

test('a grant is no wider than it looks', async () => {
  const options = { cwd: project(), home: tempFolder() }
  const { bash: grant } = await granting(options)
  for (const command of ['make *', "make 'a b'", 'sqlite3 db']) await grant(command)
  const { bash, attempt } = await gated(options)
  expect(await bash('make *')).toBe('allow')
  for (const wider of ['make src', 'make', 'make a b', "A=1 make 'a b'", 'echo x | sqlite3 db'])
    expect(await bash(wider), wider).toBe('ask')
  expect((await attempt('Bash', { command: 'make *', from: '..' })).verdict).toBe('ask')
})

test('a grant holds only in the folder in which it was given, and names it', async () => {
  const { attempt, session } = await granting()
  const from = async from => (await attempt('Bash', { command: 'rm -r a', from })).verdict
  expect([await from('src'), await from('src')]).toEqual(['ask', 'allow'])
  expect(await session.call('grant.list')).toEqual([shellGrant('rm -r a (in src/)')])
  expect(await from('.')).toBe('ask')
})

test('a prefix grant stays in the workspace and away from secrets', async () => {
  const [home, cwd] = [tempFolder(), project()]
  await grantsInFiles(home).update(cwd, () => [shellGrant('pytest (with any arguments)')])
  const { bash } = await gated({ cwd, home })
  expect(await bash('pytest -k a --basetemp=tmp src/a.ts::test')).toBe('allow')
  const beyond = ['../a', '--basetemp=../x', '-c../x', '--report=html:/x', 'outside-link', '.env']
  for (const line of [...beyond.map(arg => `pytest ${arg}`), 'cd .. && pytest'])
    expect(await bash(line), line).toBe('ask')
})

test.each([
  'rm -rf *',
  "find . -name '*' -delete",
  "python3 - <<'EOF'\nprint(1)\nEOF",
  `git tag -m "$(cat <<'EOF'\nOne\n\nTwo\nEOF\n)"`,
  'for f in *; do make $f; done',
  'echo ls | sh',
  'node',
  'make && cat .env',
])('always is not offered for %j', async command => {
  const { bash, session, ofType } = await granting()
  await bash(command)
  expect(ofType('approval.requested')[0].decisions).not.toContain('always')
  expect(await session.call('grant.list')).toEqual([])
})

test.each(['{ "version": 1, "grants": [', '{ "version": 2, "grants": [] }'])(
  'the file %s is reported, grants nothing and is never overwritten',
  async text => {
    const home = tempFolder()
    const { bash, attempt, ofType } = await granting({ home })
    await bash('make')
    writeFileSync(grantsFile(home), text)
    expect(await attempt('Bash', { command: 'make' })).toMatchObject({
      verdict: 'ask',
      text: 'ran',
    })
    expect(readFileSync(grantsFile(home), 'utf8')).toBe(text)
    expect(ofType('diagnostic')).toMatchObject([
      { code: 'grants_unreadable', message: expect.stringContaining(grantsFile(home)) },
      { code: 'grant_not_saved' },
    ])
  },
)

test('four processes that save at once lose nothing, and a reader never sees half a file', async () => {
  const home = tempFolder()
  const source = path => JSON.stringify(fileURLToPath(new URL(`../../../${path}`, import.meta.url)))
  const script = `
    import { createJiti } from 'jiti'
    const jiti = createJiti(import.meta.url)
    const { grantsInFiles } = await jiti.import(${source('plugins/permissions/permissions/grants/store.ts')})
    const [home, name] = process.argv.slice(1)
    const store = grantsInFiles(home)
    for (let n = 0; n < 25; n++)
      await store.update('p', all => [...all, { kind: 'shell', subject: name + n, scope: 'project' }])`
  const saver = name =>
    promisify(execFile)(process.execPath, ['--input-type=module', '-e', script, home, name])
  let saving = true
  const saved = Promise.all(['a', 'b', 'c', 'd'].map(saver)).finally(() => {
    saving = false
  })
  const reader = grantsInFiles(home)
  while (saving) await reader.read('p')
  await saved
  expect(new Set((await reader.read('p')).map(grant => grant.subject)).size).toBe(100)
  expect(readdirSync(join(home, 'grants'))).toHaveLength(1)
})

test('a session grant that the store refuses runs nothing until it is stored', async () => {
  const [stored, store] = [[], { broken: true }]
  const flaky = tapping('store', hooks =>
    hooks.record.tap('store', ({ type }) => {
      if (type === 'grant.added' && store.broken) throw new Error('The disk is full.')
      stored.push(type)
    }),
  )
  const { attempt, write, ofType } = await granting({ plugins: [flaky] })
  const { turn } = await attempt('Write', { path: 'a' })
  expect(turn.error.message).toContain('The disk is full.')
  expect(ofType('tool.started')).toEqual([])

  store.broken = false
  expect(await write('b')).toBe('allow')
  expect(stored.indexOf('grant.added')).toBeLessThan(stored.indexOf('call.started'))
  expect(stored).toContain('grant.added')
})

test("one session's gate does not judge by what a tool declared in another", async () => {
  const call = { id: 'probe', name: 'Where', input: {} }
  const matchesIn = async command => {
    const asking = {
      name: 'asking',
      needs: [Permissions],
      apply: ({ hooks, use }) =>
        hooks.beforeStep.tap('ask', async agent => {
          const context = { call, agent, signal: agent.signal }
          found = await use(Permissions).matches('Bash(make)', context)
        }),
    }
    let found
    const where = declaring('Where', () => [{ kind: 'shell', command, cwd: '/' }])
    await (await gated({ plugins: [where, asking] })).session.send('Go.')
    return found
  }
  expect([await matchesIn('ls'), await matchesIn('make')]).toEqual([false, true])
})

test("a project's grants do not grow past their limit", async () => {
  const options = { cwd: project(), home: tempFolder() }
  const full = shellGrant('x'.repeat(999_940))
  await grantsInFiles(options.home).update(options.cwd, () => [full])
  const gate = await granting(options)
  const warnings = []
  gate.session.on(event => event.code === 'grant_not_saved' && warnings.push(event.message))
  expect([await gate.bash('make'), await gate.bash('make')]).toEqual(['ask', 'ask'])
  expect(warnings).toEqual([expect.stringContaining('1,000,000 characters')])
})
