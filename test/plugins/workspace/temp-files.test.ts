import { randomUUID } from 'node:crypto'
import {
  existsSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { fileStore, forkSession, replaceFile } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { tempFolder } from '../../support/fixtures.ts'
import { haltedWrite } from './killed.ts'

test.each([
  ['an edit', {}, ['Edit'], 'old'],
  ['an edit without checkpoints', { checkpoints: false }, ['Edit'], 'old'],
  ['a rewind', {}, ['Edit', '/rewind 1'], 'new'],
])(
  'the temporary file of %s that was killed is gone after a resume',
  async (_, settings, inputs, text) => {
    const { cwd, names, kill, open } = await haltedWrite(settings, inputs)
    await kill()
    await open('s')
    expect(names()).toEqual(['f'])
    expect(readFileSync(join(cwd, 'deep/f'), 'utf8')).toBe(text)
  },
)

test('a temporary file stays while its writer lives, and then goes with any write beside it', async () => {
  const { home, names, kill, open } = await haltedWrite()
  const [temp] = names()
  const writing = name => [call('Write', { file_path: `deep/${name}`, content: '' }), 'Done.']
  const fork = await forkSession(fileStore(home), 's')
  await (await open(fork, writing('g'))).send('Go')
  expect(names()).toEqual([temp, 'f', 'g'])
  await kill()
  await (await open('new', writing('h'))).send('Go')
  expect(names()).toEqual(['f', 'g', 'h'])
})

test('the lock of a killed session goes when sessions are listed, and not before', async () => {
  const { home, kill } = await haltedWrite()
  const listed = async () => (await fileStore(home).list()) && readdirSync(join(home, 'sessions'))
  expect(await listed()).toEqual(['s.jsonl', 's.lock'])
  await kill()
  expect(await listed()).toEqual(['s.jsonl'])
})

test("what is not ours stays, and so does another machine's temporary file until it is old", async () => {
  const folder = tempFolder({ kept: 'kept' })
  const foreign = () => `.taploop-0123456789ab_1_1_${randomUUID()}.tmp`
  const [fresh, old, link] = [foreign(), foreign(), foreign()]
  for (const name of [fresh, old, '.taploop-notes.tmp']) writeFileSync(join(folder, name), '')
  symlinkSync('kept', join(folder, link))
  for (const name of [old, 'kept', '.taploop-notes.tmp']) utimesSync(join(folder, name), 1, 1)
  await replaceFile(join(folder, 'f'), 'text')
  expect(new Set(readdirSync(folder))).toEqual(
    new Set([fresh, link, '.taploop-notes.tmp', 'kept', 'f']),
  )
})

test('a large folder is listed for the first write, and not for each', async () => {
  const folder = tempFolder(Object.fromEntries(Array.from({ length: 1001 }, (_, at) => [at, ''])))
  const left = join(folder, `.taploop-${randomUUID()}.tmp`)
  async function survivesWrite() {
    writeFileSync(left, '')
    utimesSync(left, 1, 1)
    await replaceFile(join(folder, 'f'), 'text')
    return existsSync(left)
  }
  expect([await survivesWrite(), await survivesWrite()]).toEqual([false, true])
})
