import { createHash } from 'node:crypto'
import { readdirSync, rmSync, statSync, truncateSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { fileStore, forkSession } from 'taploop/plugins'
import { expect, test } from 'vitest'
import { applyDelta, deltaOf } from '../../../../plugins/session/checkpoints/delta.ts'
import { tempFolder } from '../../../support/fixtures.ts'
import { bash, edit, project, put, write } from './setup.ts'

test("a turn's contents are those of its own time, and never a secret's or a binary's", async () => {
  const preset = { permissions: { allow: ['Edit', 'Edit(.env)', 'Bash(echo *)'] } }
  const { session, turn, save, at } = await project(
    { 'a.txt': 'one\r\n', '.env': 'KEY=old' },
    { preset },
  )
  const changes = [edit('a.txt', 'one', 'two'), write('new.txt', 'x'), bash('echo A=1 >>.env')]
  const id = await turn('go', ...changes, put('b.bin', [0, 1]))
  save('a.txt', 'later')
  const contents = path => session.call('checkpoint.contents', { id, path })

  expect(await Promise.all(['a.txt', 'new.txt', '.env', 'b.bin'].map(contents))).toEqual([
    { path: at('a.txt'), change: 'changed', before: 'one\r\n', after: 'two\r\n' },
    { path: at('new.txt'), change: 'created', after: 'x' },
    { path: at('.env'), change: 'changed', omitted: 'secret' },
    { path: at('b.bin'), change: 'created', omitted: 'binary' },
  ])
  await expect(contents('other.txt')).rejects.toMatchObject({ code: 'not_changed' })
})

/** Lines that hardly compress. */
const rows = Array.from(
  { length: 2000 },
  (_, at) => `<${at}> ${createHash('sha256').update(`${at}`).digest('base64')}\n`,
)
const large = rows.join('')

test('a delta gives the new contents, however they differ', async () => {
  const piece = fc.oneof(
    fc.tuple(fc.nat(9000), fc.nat(3000)).map(([at, size]) => large.slice(at, at + size)),
    fc.string({ unit: fc.constantFrom('a', '\n', '\0', 'é') }),
    fc.nat(3000).map(size => 'a'.repeat(size)),
  )
  const contents = fc.array(piece).map(pieces => Buffer.from(pieces.join('')))
  const property = fc.asyncProperty(contents, contents, contents, async (base, next, last) => {
    const pieces = applyDelta([base], await deltaOf(base, next))
    const chained = applyDelta(pieces, await deltaOf(next, last))
    return Buffer.concat(pieces).equals(next) && Buffer.concat(chained).equals(last)
  })
  await fc.assert(property, { seed: 25, numRuns: 500 })
})

test('small changes of a large file take little room, and go back after a resume', async () => {
  const preset = { home: tempFolder() }
  const sessions = join(preset.home, 'sessions')
  const stored = () =>
    readdirSync(sessions, { recursive: true }).reduce(
      (sum, name) => sum + statSync(join(sessions, name)).size,
      0,
    )
  const first = await project({ a: large }, { preset })
  const start = await first.turn('Go', edit('a', '<7>', '<seven>'))
  const once = stored()
  const everywhere = await first.turn('Go', bash("sed -i 's/00>/oo>/' a"))
  const last = await first.turn('Go', edit('a', '<1999>', ''), edit('a', '<0>', '<none>'))
  expect(stored() - once).toBeLessThan(large.length / 5)
  await first.engine.close()

  const { rewind, onDisk } = await project({}, { preset, cwd: first.cwd })
  const edited = large.replace('<7>', '<seven>')
  for (const [id, text] of [
    [last, edited.replaceAll('00>', 'oo>')],
    [everywhere, edited],
    [start, large],
  ]) {
    await rewind(id, { what: 'files' })
    expect(onDisk('a')).toBe(text)
  }
})

test('contents whose base is lost are not made up', async () => {
  const preset = { home: tempFolder() }
  const { turn, rewind, onDisk } = await project({ a: large }, { preset })
  await turn('Go', edit('a', '<7>', '<seven>'))
  const id = await turn('Go', edit('a', '<8>', '<eight>'))
  rmSync(join(preset.home, 'sessions/one.blobs'), { recursive: true })
  await expect(rewind(id)).rejects.toMatchObject({
    code: 'log_damaged',
    message: expect.stringContaining('blob'),
  })
  expect(onDisk('a')).toContain('<eight>')
})

test.each([
  ['lost', path => rmSync(path)],
  ['damaged', path => truncateSync(path, 1000)],
])('a blob that is %s before a resume spoils no later checkpoint', async (_, spoil) => {
  const preset = { home: tempFolder() }
  const first = await project({ a: large }, { preset })
  await first.turn('Go', edit('a', '<7>', '<seven>'))
  await first.engine.close()
  const blobs = join(preset.home, 'sessions/one.blobs')
  for (const name of readdirSync(blobs)) spoil(join(blobs, name))

  const second = await project({}, { preset, cwd: first.cwd })
  const one = await second.turn('Go', edit('a', '<8>', '<eight>'))
  const two = await second.turn('Go', edit('a', '<9>', '<nine>'))
  await second.engine.close()
  const { rewind, onDisk } = await project({}, { preset, cwd: first.cwd })
  await rewind(two, { what: 'files' })
  expect(onDisk('a')).toBe(large.replace('<7>', '<seven>').replace('<8>', '<eight>'))
  await rewind(one, { what: 'files' })
  expect(onDisk('a')).toBe(large.replace('<7>', '<seven>'))
})

test('a fork goes back through more changes than one chain of deltas holds', async () => {
  const preset = { home: tempFolder() }
  const first = await project({ a: large }, { preset })
  const turns = []
  for (let from = 0; from < 210; from += 70) {
    const edits = Array.from({ length: 70 }, (_, at) => edit('a', `<${from + at}>`, '<>'))
    turns.push([first.onDisk('a'), await first.turn('Go', ...edits)])
  }
  expect(first.onDisk('a').match(/<>/g)).toHaveLength(210)
  await first.engine.close()
  const store = fileStore(preset.home)
  await forkSession(store, 'one', { id: 'two' })
  await store.delete('one')
  const { rewind, onDisk } = await project({}, { preset, cwd: first.cwd, id: 'two' })
  for (const [text, id] of turns.reverse()) {
    await rewind(id, { what: 'files' })
    expect(onDisk('a')).toBe(text)
  }
})

test('a change beside an edit is kept, though the size and the time of the file stay', async () => {
  const { turn, rewind, onDisk, save, at } = await project({ a: `${large.repeat(3)}one` })
  await turn('Go', edit('a', '\none', '\ntwo'))
  const { atimeMs, mtimeMs } = statSync(at('a'))
  const theirs = `${large}${large}${large.replace('<1999>', '<ours>')}two`
  save('a', theirs)
  utimesSync(at('a'), atimeMs / 1000, mtimeMs / 1000)
  const id = await turn('Go', edit('a', '\ntwo', '\nsix'))
  expect(onDisk('a')).toBe(theirs.replace(/two$/, 'six'))
  await rewind(id)
  expect(onDisk('a')).toBe(theirs)
})
