import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { defaultPlugins } from 'taploop/plugins'
import { describe, expect, test } from 'vitest'
import { testSession } from '../../support/fixtures.ts'
import { commitAll, git } from '../../support/programs.ts'
import { estate, marker, tenant } from './tenant.ts'

const bytes = Buffer.from('changed')
const outcome = promise => promise.catch(error => error.code)

describe.each(['neighbour', 'state'])('the folder "%s"', name => {
  test.each([
    ['directly', base => join(base, name)],
    ['by ..', () => `../${name}`],
    ['by a link', () => 'absolute'],
    ['by a relative link', () => 'relative'],
    ['through /proc', base => `/proc/1/root${base}/${name}`],
  ])('is not reached %s', async (_way, pathIn) => {
    const base = estate()
    symlinkSync(join(base, name), join(base, 'mine/absolute'))
    symlinkSync(`../${name}`, join(base, 'mine/relative'))
    const { run, bash } = await tenant(base)
    const path = pathIn(base)
    const file_path = `${path}/secret.txt`

    for (const result of [
      await bash(`cat ${file_path}`),
      await bash(`ls ${path}/`),
      await bash(`echo changed >${file_path}`),
      await run('Read', { file_path }),
      await run('Edit', { file_path, old_string: 'dummy', new_string: 'changed' }),
      await run('Glob', { path, pattern: '*' }),
      await run('Grep', { path, pattern: 'dummy', output_mode: 'content' }),
    ]) {
      expect(result.status).toBe('error')
      expect(result.text).not.toContain(marker)
    }
    expect((await run('Grep', { path: base, pattern: 'own|dummy' })).text).toBe('own.txt')
    // The estate lies under /tmp, so these may succeed, in the sandbox's own /tmp.
    await run('Write', { file_path, content: 'changed' })
    await run('Write', { file_path: `${path}/new`, content: 'changed' })
    await bash(`mkdir -p ${path}/; touch ${path}/new; rm -f ${file_path}`)
    expect(readFileSync(join(base, name, 'secret.txt'), 'utf8')).toBe(marker)
    expect(readdirSync(join(base, name))).not.toContain('new')
  })
})

test('what exists elsewhere gets the same answers as what does not', async () => {
  const base = estate()
  symlinkSync('loop', join(base, 'neighbour/loop'))
  symlinkSync('../mine', join(base, 'neighbour/back'))
  const { workspace } = await tenant(base)
  expect(await workspace.list(base)).toEqual(['mine'])
  for (const name of ['secret.txt', 'loop', 'back', 'absent']) {
    const path = join(base, 'neighbour', name)
    expect(await workspace.stat(path)).toBeUndefined()
    expect(await workspace.realPath(path)).toBe(path)
    expect(await workspace.exclusively(path, async () => 'ran')).toBe('ran')
    expect(await outcome(workspace.read(path, 99))).toBe('file_not_found')
    expect(await outcome(workspace.list(path))).toBe('file_not_found')
  }
})

test('file tools see what commands see', async () => {
  const { workspace, printed } = await tenant(estate())
  await printed('echo a >/tmp/a; mkdir closed; echo b | tee closed/b >unreadable')
  await workspace.write('~/b', bytes)
  expect(String(await workspace.read('/tmp/a', 9))).toBe('a\n')
  expect(await printed('cat ~/b')).toBe('changed')
  for (const folder of ['/', '/etc', '/usr', '/tmp'])
    expect((await workspace.list(folder)).join('\n')).toBe(await printed(`ls -A ${folder}`))
  for (const path of ['/new', '/usr/lib/taploop-test', '/etc/taploop-test/new'])
    expect(await outcome(workspace.write(path, bytes))).toMatch(/file_read_only|access_denied/)

  await printed('chmod 0 closed unreadable; ! cat closed/b && ! cat unreadable')
  for (const path of ['closed/b', 'unreadable'])
    expect(await outcome(workspace.read(path, 9))).toBe('access_denied')
  await printed('chmod 700 closed unreadable')
  await workspace.write('unreadable', bytes)
  expect(await printed('stat -c %a unreadable; cat unreadable')).toBe('700\nchanged')
  expect(await workspace.list('/proc')).toEqual([])
  expect(await workspace.stat('/proc/1/environ')).toBeUndefined()
})

test('a file is removed only where a command could remove it', async () => {
  const base = estate({ 'mine/.mcp.json': '{}', 'mine/closed/a': 'a', 'shown/b': 'b' })
  symlinkSync('../neighbour/secret.txt', join(base, 'mine/link'))
  const { workspace, printed } = await tenant(base, { readable: [join(base, 'shown')] })
  await printed('echo a >/tmp/a; chmod 500 closed')
  await workspace.remove('own.txt')
  await workspace.remove('/tmp/a')
  for (const [path, code] of [
    ['link', 'file_not_found'],
    ['../neighbour/secret.txt', 'file_not_found'],
    ['.mcp.json', 'file_read_only'],
    ['../shown/b', 'file_read_only'],
    ['closed/a', 'access_denied'],
    ['closed', 'not_a_file'],
  ])
    expect(await outcome(workspace.remove(path)), path).toBe(code)
  await printed('chmod 700 closed; ! test -e own.txt && ! test -e /tmp/a')
  expect(readFileSync(join(base, 'neighbour/secret.txt'), 'utf8')).toBe(marker)
})

test('a rewind restores and removes files in the sandbox', async () => {
  const { session, run, printed } = await tenant(estate())
  await run('Edit', { file_path: 'own.txt', old_string: 'own', new_string: 'new' })
  await printed('mkdir -p d/e; touch d/e/made; ln -s / d/top; echo b >/tmp/log')
  const [{ id }] = await session.call('checkpoint.list')
  expect((await session.call('checkpoint.rewind', { id, force: true })).files).toHaveLength(3)
  expect(await printed('test -e /tmp/log && ls && cat own.txt')).toBe('own.txt\nown')
})

test('a command that keeps swapping a folder for a link leads no file tool outside', async () => {
  const base = estate({ 'mine/real/secret.txt': 'own', 'neighbour/only-there': '' })
  const { workspace, printed } = await tenant(base)
  const swap = `for (;;) for (const name of ['real', 'link'])
    try { fs.renameSync(name, 'way'); fs.renameSync('way', name) }
    catch { try { fs.renameSync('way', 'made' + Math.random()) } catch {} }`
  await printed(`ln -s ${base}/neighbour link; node -e "${swap}" >/dev/null &`)

  // Each turns up only if a tool has met the folder, or the link, under that name.
  const met = { [`${base}/mine/way`]: 0, [`${base}/neighbour`]: 0, own: 0 }
  for (let round = 0; round < 500 || Object.values(met).includes(0); round++) {
    const read = String(await outcome(workspace.read('way/secret.txt', 99)))
    expect(read).not.toBe(marker)
    if (read === 'own') met.own++
    expect(await outcome(workspace.list('way'))).not.toContain('only-there')
    expect((await outcome(workspace.stat('way/only-there')))?.type).toBeUndefined()
    const real = await outcome(workspace.realPath('way'))
    if (real in met) met[real]++
    await outcome(workspace.remove('way/only-there'))
    await outcome(workspace.write('way/secret.txt', Buffer.from('own')))
  }
  expect(readdirSync(join(base, 'neighbour'))).toEqual(['only-there', 'secret.txt'])
  expect(readFileSync(join(base, 'neighbour/secret.txt'), 'utf8')).toBe(marker)
})

describe("the engine's home", () => {
  test.each([
    ['the workspace', 'mine/deep/state', () => ({})],
    ['a readable root', 'shared/deep/state', base => ({ readable: [join(base, 'shared')] })],
  ])('is empty and stays in place inside %s', async (_where, home, options) => {
    const base = estate({ [`${home}/secret.txt`]: marker })
    const { workspace, bash, printed, run } = await tenant(base, options(base), { home })
    const path = join(base, home)
    expect(await printed(`ls -A ${path}`)).toBe('')
    expect(await workspace.list(path)).toEqual([])
    expect((await run('Grep', { path: base, pattern: marker })).text).not.toContain('secret')
    expect(await outcome(workspace.write(`${path}/new`, bytes))).toBe('file_read_only')
    for (const command of ['touch state/new', 'mv state x', 'mv ../deep ../x', 'umount state'])
      expect((await bash(`cd ${path}/.. && ${command}`)).status).toBe('error')
    expect(readFileSync(join(path, 'secret.txt'), 'utf8')).toBe(marker)
  })

  test('shows only the workspace, if that lies inside it', async () => {
    const base = estate()
    const { printed } = await tenant(base, { readable: ['/usr'] }, { home: '.' })
    expect(await printed('touch new; ls ..')).toBe('mine')
  })
})

test('further roots are read, or written, as the options say', async () => {
  const base = estate({ 'read me/a': 'a', 'written/b': 'b', 'me/.gitconfig': 'c', 'me/key': '' })
  symlinkSync('read me', join(base, 'link'))
  const { workspace, printed } = await tenant(base, {
    env: { HOME: join(base, 'me') },
    readable: [join(base, 'link'), join(base, 'me/.gitconfig')],
    writable: [join(base, 'written')],
  })
  const command = 'cat ../link/a ../written/b ~/.gitconfig; ls -A ~; touch ../written/c ~/d'
  expect(await printed(command)).toBe('abc.gitconfig')
  await printed('! touch ../link/new && ! touch ~/.gitconfig')
  expect(await outcome(workspace.write('../link/a', bytes))).toBe('file_read_only')
  await workspace.write('../written/d', bytes)
  expect(readdirSync(join(base, 'written'))).toEqual(['b', 'c', 'd'])
  expect(existsSync(join(base, 'me/d'))).toBe(false)
})

describe('what runs outside later', () => {
  test('stays as it is, and git still commits', async () => {
    const base = estate({ 'mine/.taploop/settings.json': '{}', 'mine/.mcp.json': '{}' })
    commitAll(join(base, 'mine'))
    const { workspace, bash, printed, root } = await tenant(base)
    for (const path of ['.git/config', '.git/hooks/pre-commit', '.taploop/new', '.mcp.json']) {
      expect((await bash(`echo >>${path}`)).text).toMatch(/Read-only/)
      expect(await outcome(workspace.write(path, bytes))).toBe('file_read_only')
    }
    for (const path of ['.git', '.git/config', '.git/hooks', '.taploop'])
      expect((await bash(`mv ${path} aside`)).status).toBe('error')
    await printed('echo more >own.txt; git -c user.name=a -c user.email=a@b commit -qam Inside')
    expect(git(root, 'log', '-1', '--format=%s')).toBe('Inside\n')
  })

  test('can be left writable', async () => {
    const base = estate({ 'mine/.mcp.json': '{}' })
    await (await tenant(base, { protect: [] })).printed('rm .mcp.json')
    expect(existsSync(join(base, 'mine/.mcp.json'))).toBe(false)
  })

  test('brings nothing in by being a link', async () => {
    const base = estate()
    symlinkSync('../neighbour', join(base, 'mine/.taploop'))
    expect((await (await tenant(base)).bash('cat .taploop/secret.txt')).text).toMatch(/No such/)
  })

  test('stops the session if its mount is led astray while the sandbox starts', async () => {
    const base = estate()
    mkdirSync(join(base, 'mine/.claude'))
    // Stands in for a link that is there only at the moment at which bubblewrap looks.
    const bwrap = join(base, 'bwrap')
    const script = `#!/bin/bash\nexec bwrap "\${@/#${base.replaceAll('/', '\\/')}\\/mine\\/.claude//tmp/astray}"`
    writeFileSync(bwrap, script)
    chmodSync(bwrap, 0o755)
    await expect(tenant(base, { bwrap })).rejects.toMatchObject({
      code: 'invalid_sandbox_root',
      message: expect.stringContaining('.claude: it changed'),
    })
  })
})

test('a folder that a command has swapped for a link cannot be opened as a session', async () => {
  const base = estate()
  await (await tenant(base)).bash('ln -s ../neighbour sub')
  const session = testSession(defaultPlugins({ sandbox: {} }), { cwd: join(base, 'mine/sub') })
  await expect(session).rejects.toMatchObject({ code: 'invalid_sandbox_root' })
})
