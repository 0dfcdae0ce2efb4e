import { execFileSync } from 'node:child_process'
import {
  chmodSync,
  chownSync,
  existsSync,
  linkSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  symlinkSync,
} from 'node:fs'
import { join } from 'node:path'
import { readWhole } from 'taploop/kit/workspace'
import { describe, expect, test } from 'vitest'
import { tempFolder } from '../../support/fixtures.ts'
import { host, openWorkspace, textFrom } from './open.ts'

const asRoot = process.getuid?.() === 0
const text = (...parts) => readFileSync(join(...parts), 'utf8')
const failure = promise => promise.then(String, error => error.code)

describe('reading', () => {
  test('tells what is there', async () => {
    const { stat, list, root } = await openWorkspace({ b: 'abc', 'a/c': '' })
    expect(await stat(join(root, 'b'))).toMatchObject({ type: 'file', size: 3 })
    expect(await stat(root)).toMatchObject({ type: 'folder' })
    expect(await stat(join(root, 'b/c'))).toBeUndefined()
    expect(await list(root)).toEqual(['a', 'b'])
    expect(await failure(list(join(root, 'b')))).toBe('not_a_folder')
  })

  test('gives a file whole up to the limit, and in chunks beyond it', async () => {
    const content = 'x'.repeat(200_000)
    const { read, stream, resolve } = await openWorkspace({ a: content })
    expect(String(await read(resolve('a'), 200_000))).toBe(content)
    expect(await failure(read(resolve('a'), 199_999))).toBe('file_too_large')
    expect(await textFrom(stream(resolve('a')))).toBe(content)
    await expect(read(resolve('b'), 1)).rejects.toMatchObject({
      code: 'file_not_found',
      message: `Cannot read ${resolve('b')}: it does not exist.`,
    })
  })

  test('closes a file that is not read to its end', async () => {
    const { stream, resolve } = await openWorkspace({ a: 'x'.repeat(500_000) })
    const before = readdirSync('/dev/fd').length
    for await (const chunk of stream(resolve('a'))) if (chunk.length > 0) break
    expect(readdirSync('/dev/fd').length).toBe(before)
  })

  test('a pipe or a folder is refused, never waited for', async () => {
    const { read, stream, write, root } = await openWorkspace()
    execFileSync('mkfifo', [join(root, 'pipe')])
    for (const path of [join(root, 'pipe'), root]) {
      const attempts = [read(path, 9), textFrom(stream(path)), write(path, Buffer.from('x'))]
      expect(await Promise.all(attempts.map(failure))).toEqual(Array(3).fill('not_a_file'))
    }
  })
})

describe('writing', () => {
  test('creates folders, and leaves no other file', async () => {
    const { write, root } = await openWorkspace({ usual: '' })
    await write(join(root, 'a/b/c'), Buffer.from('new'))
    expect(text(root, 'a/b/c')).toBe('new')
    expect(readdirSync(join(root, 'a/b'))).toEqual(['c'])
    expect(statSync(join(root, 'a/b/c')).mode).toBe(statSync(join(root, 'usual')).mode)
    expect(await failure(write(join(root, 'usual/c'), Buffer.from('x')))).toBe('not_a_folder')
  })

  test.each(['old', 'missing'])('goes through a symbolic link to the %s file', async target => {
    const { write, root } = await openWorkspace({ old: 'old' })
    symlinkSync(target, join(root, 'link'))
    await write(join(root, 'link'), Buffer.from('new'))
    expect([readlinkSync(join(root, 'link')), text(root, target)]).toEqual([target, 'new'])
  })

  test.each(['', 'ab', 'longer than it was'])('puts %j under both hard links', async content => {
    const { write, root } = await openWorkspace({ a: 'before' })
    linkSync(join(root, 'a'), join(root, 'b'))
    await write(join(root, 'a'), Buffer.from(content))
    expect([text(root, 'a'), text(root, 'b')]).toEqual([content, content])
  })

  test('keeps mode and owner', async () => {
    const { write, root } = await openWorkspace({ script: 'old' })
    const path = join(root, 'script')
    if (asRoot) chownSync(path, 1234, 5678)
    chmodSync(path, 0o4775)
    const { mode, uid, gid } = statSync(path)
    await write(path, Buffer.from('newer'))
    expect(statSync(path)).toMatchObject({ mode, uid, gid, size: 5 })
  })

  test('refuses a read-only file, also through a link and as root', async () => {
    const { write, root } = await openWorkspace({ a: 'old' })
    chmodSync(join(root, 'a'), 0o444)
    symlinkSync('a', join(root, 'link'))
    for (const name of ['a', 'link'])
      expect(await failure(write(join(root, name), Buffer.from('x')))).toBe('file_read_only')
    expect(text(root, 'a')).toBe('old')
  })

  /** Writes `size` bytes to each file, as a plain user whose files may not pass 8 blocks. */
  function writeElsewhere(root, size, ...names) {
    chmodSync(root, 0o777)
    for (const name of names) chmodSync(join(root, name), 0o666)
    const args = [process.execPath, host, root, 'write', String(size), ...names]
    return String(execFileSync('sh', ['-c', 'ulimit -f 8; exec "$@"', 'sh', ...args]))
  }

  test('loses nothing when it fails halfway', () => {
    const root = tempFolder({ plain: 'old', linked: 'old' })
    linkSync(join(root, 'linked'), join(root, 'twin'))
    expect(writeElsewhere(root, 100_000, 'plain', 'linked')).toBe('file_failed\nfile_failed\n')
    expect(readdirSync(root).map(name => text(root, name))).toEqual(['old', 'old', 'old'])
  })

  test("works on another user's file, and in a folder that is closed", () => {
    const root = tempFolder({ theirs: 'old', 'closed/a': 'old' })
    chmodSync(join(root, 'closed'), 0o555)
    const said = writeElsewhere(root, 2, 'theirs', 'closed/a')
    chmodSync(join(root, 'closed'), 0o755)
    expect(said).toBe('written\nwritten\n')
    expect([text(root, 'theirs'), text(root, 'closed/a')]).toEqual(['xx', 'xx'])
    expect(statSync(join(root, 'theirs')).uid).toBe(process.getuid())
    expect(readdirSync(root)).toEqual(['closed', 'theirs'])
  })
})

describe('exclusive work', () => {
  test.each([
    ['symbolic', symlinkSync],
    ['hard', linkSync],
  ])('loses no change between two engines, one going through a %s link', async (_kind, link) => {
    const root = tempFolder({ a: '' })
    link(join(root, 'a'), join(root, 'b'))
    const engines = [await openWorkspace({}, {}, root), await openWorkspace({}, {}, root)]
    const grow = (_, index) => {
      const { exclusively, read, write } = engines[index % 2]
      const path = join(root, index % 2 ? 'a' : 'b')
      return exclusively(path, async () => write(path, Buffer.from(`${await read(path, 99)}x`)))
    }
    await Promise.all(Array.from({ length: 20 }, grow))
    expect(text(root, 'a')).toHaveLength(20)
  })

  test('holds up no other file, and goes on after a failure', async () => {
    const { exclusively, resolve } = await openWorkspace()
    const failing = exclusively(resolve('a'), () =>
      exclusively(resolve('b'), () => Promise.reject(new Error('inner'))),
    )
    await expect(failing).rejects.toThrow('inner')
    expect(await exclusively(resolve('a'), async () => 'next')).toBe('next')
  })
})

describe('remove', () => {
  test('takes away the file that a link leads to, and leaves the link', async () => {
    const { remove, root } = await openWorkspace({ 'folder/a': 'a', b: 'b' })
    symlinkSync('b', join(root, 'link'))
    await remove('folder/a')
    await remove('link')
    expect(readdirSync(join(root, 'folder'))).toEqual([])
    expect(existsSync(join(root, 'b'))).toBe(false)
    expect(readlinkSync(join(root, 'link'))).toBe('b')
  })

  test('refuses a folder, a read-only file and a missing one', async () => {
    const { remove, root } = await openWorkspace({ 'folder/a': 'a' })
    chmodSync(join(root, 'folder/a'), 0o444)
    expect(await failure(remove('folder'))).toBe('not_a_file')
    expect(await failure(remove('folder/a'))).toBe('file_read_only')
    expect(await failure(remove('missing'))).toBe('file_not_found')
    expect(text(root, 'folder/a')).toBe('a')
  })
})

test.each([20_000, 256 * 1024, 600_000])(
  'a read gives expected bytes only if the file holds those %i',
  async size => {
    const expected = Buffer.alloc(size, 'ab')
    const changedAt = at => Buffer.from(expected).fill('x', at, at + 1)
    const others = [
      changedAt(0),
      changedAt(size - 1),
      expected.subarray(1),
      Buffer.alloc(size + 1, 'ab'),
    ]
    const folder = tempFolder({ same: expected, ...others })
    const read = (name, most = 1e6) => readWhole(`${folder}/${name}`, most, undefined, expected)
    expect((await read('same')) === expected).toBe(true)
    for (const [name, bytes] of others.entries()) expect(bytes.equals(await read(name))).toBe(true)
    await expect(read('same', size - 1)).rejects.toMatchObject({ code: 'file_too_large' })
    await expect(read('none')).rejects.toMatchObject({ code: 'file_not_found' })
  },
)
