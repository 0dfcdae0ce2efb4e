import { existsSync, lstatSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { pathToFileURL } from 'node:url'
import { gunzipSync, gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { ZipFile } from 'yazl'
import { fetchRelease } from '../../../marketplace/fetch/release.ts'
import { integrityOf, readFolder, tarOf, testJob, tgz, writeFolder } from '../support.ts'

function zipOf(entries) {
  const zip = new ZipFile()
  for (const { path, content = '', mode } of entries)
    zip.addBuffer(Buffer.from(content), path, { mode, compress: false })
  zip.end()
  return buffer(zip.outputStream)
}

const swap = (bytes, from, to) =>
  Buffer.from(bytes.toString('latin1').replaceAll(from, to), 'latin1')
const link = (path, linkpath) => ({ path, linkpath, type: 'SymbolicLink' })

async function open(bytes, more) {
  const folder = writeFolder({ archive: await bytes })
  const source = { type: 'archive', url: pathToFileURL(join(folder, 'archive')).href }
  const into = join(folder, 'out')
  await fetchRelease({ source, ...more }, into, testJob()).catch(error => {
    expect(readdirSync(folder)).toEqual(['archive'])
    throw error
  })
  return into
}

const refused = (opening, code, words) =>
  expect(opening).rejects.toMatchObject({ code, message: expect.stringContaining(words) })

test.each([tarOf, zipOf])('a single top folder is stripped, and only that (%#)', async pack => {
  const inner = [
    { path: 'top/a/é.md', content: 'one' },
    { path: '__MACOSX/top/._a' },
    { path: '._top' },
  ]
  expect(readFolder(await open(pack(inner)))).toEqual({ 'a/é.md': 'one' })
  const flat = [{ path: 'a/b', content: 'two' }, { path: 'c' }]
  expect(readFolder(await open(pack(flat)))).toEqual({ 'a/b': 'two', c: '' })
  expect(readFolder(await open(pack([{ path: 'SKILL.md' }])))).toEqual({ 'SKILL.md': '' })
})

test('long names, large files and paths that start with a dot come through', async () => {
  const files = { [`${'n'.repeat(200)}.md`]: 'x'.repeat(300_000), b: 'y' }
  expect(readFolder(await open(tgz(files, './')))).toEqual(files)
})

test.skipIf(process.platform === 'win32').each([tarOf, zipOf])(
  'of the modes only the executable bit is kept (%#)',
  async pack => {
    const into = await open(
      pack([
        { path: 'run', mode: 0o106777 },
        { path: 'shut', mode: 0o100000 },
      ]),
    )
    expect(statSync(join(into, 'run')).mode & 0o7722).toBe(0o700)
    expect(statSync(join(into, 'shut')).mode & 0o7722).toBe(0o600)
  },
)

test('the hash is checked before the archive is read', async () => {
  const good = tgz({ a: '1' })
  const bad = Buffer.from('not even an archive')
  const integrity = integrityOf(good)
  expect(readFolder(await open(good, { integrity }))).toEqual({ a: '1' })
  const words = `expected ${integrity}, found ${integrityOf(bad)}`
  await refused(open(bad, { integrity }), 'hash_mismatch', words)
  for (const integrity of ['', 'nonsense', 'sha512-'])
    await refused(open(good, { integrity }), 'hash_mismatch', 'found sha512-')
})

test.each([
  [[{ path: 'p/../../evil' }], 'leads out'],
  [[{ path: '/evil' }], 'leads out'],
  [[{ path: 'C:/evil' }], 'leads out'],
  [[{ path: 'p/hard', type: 'Link', linkpath: 'p/a' }], 'hard link'],
  [[{ path: 'p/device', type: 'CharacterDevice' }], 'device'],
  [[{ path: 'p/pipe', type: 'FIFO' }], 'device'],
  [[{ path: 'p/sparse', type: 'SparseFile' }], 'device'],
  [[link('p/l', '../archive')], 'leads out'],
  [[link('p/l', '/evil')], 'leads out'],
  [[link('p/d/up', '..'), link('p/l', 'd/up/..')], 'link'],
  [[link('p/l', 'l')], 'leads to itself'],
  [[link('p/d/l', '..')], 'leads to itself'],
  [[link('p/l', 'gone')], 'not in it'],
  [[link('p/l', '.'), { path: 'p/l/through' }], 'both a link and a folder'],
])('an unsafe entry is refused, with nothing written: %j', async (entries, words) => {
  await refused(open(tarOf([{ path: 'p/a' }, ...entries])), 'unsafe_path', words)
})

test('a zip is held to the same rules', async () => {
  for (const path of ['../evil', '..\\evil', 'C:/evil'])
    await refused(
      open(swap(await zipOf([{ path: 'xx/evil' }]), 'xx/evil', path)),
      'unsafe_path',
      'out',
    )
  const linked = content =>
    zipOf([
      { path: 'a', content: '1' },
      { path: 'l', content, mode: 0o120777 },
    ])
  await refused(open(linked('../archive')), 'unsafe_path', 'leads out')
  expect(readFolder(await open(linked('a')))).toEqual({ a: '1', l: '1' })
})

test('links that stay inside become copies, and a repository is left out', async () => {
  const entries = [
    link('p/file', 'folder/a'),
    link('p/folder', 'd'),
    { path: 'p/d/a', content: '1' },
  ]
  const into = await open(tarOf([...entries, { path: 'p/.git/config' }]))
  expect(readFolder(into)).toEqual({ file: '1', 'folder/a': '1', 'd/a': '1' })
  expect(lstatSync(join(into, 'folder')).isDirectory()).toBe(true)
})

test('whatever its paths and links, an archive gives plain files in its folder or is refused', async () => {
  const path = fc.array(fc.constantFrom('a', 'b', 'c', '..', '.', 'archive'), {
    minLength: 1,
    maxLength: 3,
  })
  const text = path.map(names => names.join('/'))
  const entry = fc.oneof(
    text.map(path => ({ path })),
    fc.tuple(text, text).map(pair => link(...pair)),
  )
  await fc.assert(
    fc.asyncProperty(fc.array(entry, { minLength: 1, maxLength: 3 }), async entries => {
      const into = await open(tarOf(entries)).catch(error => expect(error.code).toBe('unsafe_path'))
      if (typeof into !== 'string') return
      expect(readdirSync(join(into, '..'))).toEqual(['archive', 'out'])
      expect(Object.values(readFolder(into)).join('')).toBe('')
    }),
    { seed: 7, numRuns: 60 },
  )
})

test('size, count and depth have limits', async () => {
  await refused(open(tarOf([{ path: 'big', size: 200_000_001 }])), 'too_large', '200 MB')
  const one = gunzipSync(tarOf([{ path: 'a' }])).subarray(0, 512)
  await refused(open(gzipSync(Buffer.concat(Array(20_001).fill(one)))), 'too_large', '20,000 files')
  const deep = depth => tgz({ [`${'d/'.repeat(depth)}a`]: '' })
  await refused(open(deep(33)), 'too_large', '32 folders deep')
  expect(existsSync(await open(deep(32)))).toBe(true)
})

test('copies that links make count towards the limits', async () => {
  const links = Array.from({ length: 201 }, (_, index) => link(`l${index}`, 'a'))
  await refused(
    open(tarOf([{ path: 'a', content: Buffer.alloc(1e6) }, ...links])),
    'too_large',
    '200 MB',
  )
})

test('a damaged archive is refused', async () => {
  const whole = tgz({ a: 'x'.repeat(5000) })
  const zip = await zipOf([{ path: 'a', content: 'content' }])
  const cutInside = gzipSync(gunzipSync(whole).subarray(0, 2048))
  const damaged = [whole.subarray(0, -20), cutInside, gzipSync('text'), gzipSync(whole), tarOf([])]
  for (const bytes of [
    '<html>',
    '',
    ...damaged,
    zip.subarray(0, -9),
    swap(zip, 'content', 'changed'),
  ])
    await refused(open(bytes), 'invalid_archive', '')
})
