import { existsSync, symlinkSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { fetchRelease } from '../../../marketplace/fetch/release.ts'
import { gitRepository, readFolder, testJob, writeFolder } from '../support.ts'

const posixTest = test.skipIf(process.platform === 'win32')

async function copied(path, job = testJob()) {
  const into = join(writeFolder(), 'out')
  await fetchRelease({ source: { type: 'folder', path } }, into, job).catch(error => {
    expect(existsSync(into)).toBe(false)
    throw error
  })
  return readFolder(into)
}

test('a bundle is copied whole, but for .git and node_modules', async () => {
  const files = { 'SKILL.md': 'text', 'package.json': '{"files":[]}', 'notes/a': '1' }
  expect(await copied(writeFolder({ ...files, '.git/a': '', 'notes/node_modules/a': '' }))).toEqual(
    files,
  )
})

test('a code plugin is copied as npm would pack it, and no script runs', async () => {
  const manifest = {
    main: 'main.js',
    bin: 'cli.js',
    files: ['dist', '@types'],
    scripts: { prepack: 'echo > dist/ran' },
  }
  const kept = { 'main.js': '', 'cli.js': '', 'dist/a.js': '', '@types/a.ts': '', 'README.md': '' }
  const left = { '.env': '', '.npmrc': '', 'test/a.js': '', 'node_modules/a/a.js': '' }
  const files = { ...kept, 'package.json': `\uFEFF${JSON.stringify(manifest)}` }
  expect(await copied(writeFolder({ ...files, ...left }))).toEqual(files)
  const ignoring = { 'package.json': '{}', 'index.js': '' }
  expect(await copied(writeFolder({ ...ignoring, '.gitignore': '.env\r\n', '.env': '' }))).toEqual(
    ignoring,
  )
})

posixTest('a link that stays inside is copied, and one that leaves is refused', async () => {
  const folder = writeFolder({ 'p/a': '1', key: 'private' })
  symlinkSync('a', join(folder, 'p/near'))
  symlinkSync(join(folder, 'p/a'), join(folder, 'p/far'))
  expect(await copied(join(folder, 'p'))).toEqual({ a: '1', near: '1', far: '1' })
  symlinkSync('../key', join(folder, 'p/key'))
  await expect(copied(join(folder, 'p'))).rejects.toThrow('"key" is a link that leads out')
})

posixTest('in a repository, links reach what is committed and nothing else', async () => {
  const { folder } = gitRepository({ 'p/a': '1', 'shared/b': '2' })
  writeFolder({ 'shared/.env': 'private', 'stray/a': '' }, folder)
  for (const name of ['p', 'stray']) symlinkSync('../shared', join(folder, name, 'shared'))
  expect(await copied(join(folder, 'p'))).toEqual({ a: '1', 'shared/b': '2' })
  await expect(copied(join(folder, 'stray'))).rejects.toMatchObject({ code: 'unsafe_path' })
  symlinkSync('../shared/.env', join(folder, 'p/env'))
  await expect(copied(join(folder, 'p'))).rejects.toMatchObject({ code: 'unsafe_path' })
})

test('a missing or oversized folder and a stopped job leave nothing', async () => {
  const folder = writeFolder({ a: '' })
  for (const name of ['a', 'gone'])
    await expect(copied(join(folder, name))).rejects.toMatchObject({ code: 'not_found' })
  const stop = new AbortController()
  const job = testJob({ signal: stop.signal, onProgress: () => stop.abort('enough') })
  await expect(copied(folder, job)).rejects.toBe('enough')
  truncateSync(join(folder, 'a'), 200_000_001)
  await expect(copied(folder)).rejects.toMatchObject({ code: 'too_large' })
})

test('an inline source is an empty folder', async () => {
  const into = join(writeFolder(), 'out')
  await fetchRelease({ source: { type: 'inline' }, files: { 'a.json': {} } }, into, testJob())
  expect(readFolder(into)).toEqual({})
})
