import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { textOf } from 'taploop'
import { fileStore, store } from 'taploop/plugins'
import { scriptedModel } from 'taploop/testing'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { tempFolder, testEngine, testSession } from '../../support/fixtures.ts'

const open = (home, script = []) =>
  testSession([scriptedModel(script), store({ home })], { id: 's' })

/** A home whose session `s` holds one exchange. */
async function stored(text = 'question') {
  const home = tempFolder()
  const session = await open(home, ['answer'])
  await session.send(text)
  await session.close()
  return { home, path: join(home, 'sessions/s.jsonl') }
}

test('without a home, a session resumes within its engine and in no other', async () => {
  const plugins = [scriptedModel(['answer']), store()]
  const engine = await testEngine(plugins)
  const first = await engine.openSession({ id: 's' })
  await first.send('question')
  await first.close()
  expect((await engine.openSession({ id: 's' })).messages).toEqual(first.messages)
  expect((await testSession(plugins, { id: 's' })).messages).toEqual([])
})

test('a range of an open log is read without most of the rest, and after an edit by hand', async () => {
  const home = tempFolder()
  const sessions = fileStore(home)
  const log = await sessions.open('s')
  onTestFinished(() => log.close())
  for (let seq = 1; seq <= 100; seq++)
    await log.append({ type: 'note', text: 'x'.repeat(50_000), seq, time: 0, agentId: 'main' })
  const read = await sessions.read('s', { after: 60, through: 62 })
  expect(read.at(-1).seq).toBe(62)
  expect(read.length).toBeLessThan(10)

  const path = join(home, 'sessions/s.jsonl')
  for (const removed of [/x{100}/, /x{100}/g]) {
    writeFileSync(path, readFileSync(path, 'utf8').replace(removed, ''))
    const again = await sessions.read('s', { after: 60, through: 62 })
    expect(again.slice(-2).map(({ seq }) => seq)).toEqual([61, 62])
  }
})

describe('a title', () => {
  const titleIn = async home => (await fileStore(home).find('s')).title

  test('is what the session was renamed to, also after its copy was lost or damaged', async () => {
    const { home } = await stored()
    const session = await open(home)
    await session.call('session.rename', { title: ' Two\n\u001blines ' })
    for (const title of ['', ' \n', 'x'.repeat(101)])
      await expect(session.call('session.rename', { title })).rejects.toThrow('1 to 100 characters')
    await session.close()
    expect(await titleIn(home)).toBe('Two lines')
    writeFileSync(join(home, 'sessions/s.title'), '{')
    expect(await titleIn(home)).toBe('question')
    await (await open(home)).close()
    expect(await titleIn(home)).toBe('Two lines')
    await fileStore(home).delete('s')
    expect(readdirSync(join(home, 'sessions'))).toEqual([])
  })

  test('is not empty if the first message is an image alone', async () => {
    const { home } = await stored([{ type: 'image', mediaType: 'image/png', data: 'AAAA' }])
    expect(await titleIn(home)).toBe('Image')
  })
})

describe('a log file', () => {
  test('holds large and small entries in order', async () => {
    const text = 'é'.repeat(500_000)
    const { home } = await stored(text)
    expect((await open(home)).messages.map(textOf)).toEqual([text, 'answer'])
  })

  describe('of an idle session', () => {
    async function idle() {
      vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
      onTestFinished(() => vi.useRealTimers())
      const home = tempFolder()
      const log = await fileStore(home).open('s')
      onTestFinished(() => log.close())
      const append = seq => log.append({ type: 'restored', seq, time: 0, agentId: 'main' })
      await append(1)
      vi.runAllTimers()
      return { home, append, path: join(home, 'sessions/s.jsonl') }
    }

    test.runIf(process.platform === 'linux')('takes no descriptor until it goes on', async () => {
      const { home, append, path } = await idle()
      const held = () =>
        readdirSync('/proc/self/fd')
          .map(name => `/proc/self/fd/${name}`)
          .filter(link => existsSync(link) && readlinkSync(link) === path)
      expect(held()).toHaveLength(0)
      await append(2)
      expect(held()).toHaveLength(1)
      expect(await fileStore(home).read('s')).toHaveLength(2)
    })

    test('is not made anew without its start if it was removed', async () => {
      const { append, path } = await idle()
      rmSync(path)
      await expect(append(2)).rejects.toMatchObject({ code: 'store_failed' })
      expect(existsSync(path)).toBe(false)
    })
  })

  test('starts with its format version, and is for its owner only', async () => {
    const { home, path } = await stored()
    const [header] = readFileSync(path, 'utf8').split('\n')
    expect(JSON.parse(header)).toEqual({ format: 'taploop-session', version: 1, id: 's' })
    expect(statSync(path).mode & 0o777).toBe(0o600)
    expect(statSync(join(home, 'sessions')).mode & 0o777).toBe(0o700)
    expect(readdirSync(join(home, 'sessions'))).toEqual(['s.jsonl'])
  })

  test('gives back any text', async () => {
    const text = `a\u2028b\u2029c\r\nd\0e\ud83d ${'😀'.repeat(50_000)}`
    expect(textOf((await open((await stored(text)).home)).messages[0])).toBe(text)
  })

  test('torn at any byte keeps its whole lines, and takes new ones', async () => {
    const { home, path } = await stored('qüestion 😀')
    const whole = readFileSync(path)
    const property = fc.asyncProperty(fc.nat(whole.length), async length => {
      writeFileSync(path, whole.subarray(0, length))
      const lines = whole.subarray(0, length + 1).filter(byte => byte === 10).length
      const session = await open(home, ['more'])
      expect(session.messages).toHaveLength(Math.max(0, lines - 1))
      await session.send('again')
      await session.close()
      const resumed = await open(home)
      expect(resumed.messages).toEqual(session.messages)
      await resumed.close()
    })
    const examples = [[0], [whole.indexOf(10)], [whole.length - 1], [whole.indexOf('😀') + 1]]
    await fc.assert(property, { seed: 9, numRuns: 30, examples })
  })

  test('saved by an editor with a byte-order mark and CRLF reads the same', async () => {
    const { home, path } = await stored()
    writeFileSync(path, `\ufeff${readFileSync(path, 'utf8').replaceAll('\n', '\r\n')}\r\n`)
    expect((await open(home)).messages.map(textOf)).toEqual(['question', 'answer'])
  })

  test.each([
    ['a broken line', text => text.replace('"question"', '"question'), 'line 2: it is not JSON'],
    ['a lost line', text => text.replace(/\n.*/, ''), 'line 2: entry 1 should be there'],
    ['no header', text => text.replace(/.*\n/, ''), 'line 1: it does not start as a session log'],
    ['a later version', text => text.replace('"version":1', '"version":2'), 'Upgrade Taploop'],
    ['a broken message', text => `${text.replace('"user"', '"x"')}{"torn`, 'damaged at entry 1'],
  ])('with %s is reported, and left as it is', async (_name, damage, words) => {
    const { home, path } = await stored()
    const damaged = damage(readFileSync(path, 'utf8'))
    writeFileSync(path, damaged)
    await expect(open(home)).rejects.toThrow(words)
    expect(readFileSync(path, 'utf8')).toBe(damaged)
    expect(readdirSync(join(home, 'sessions'))).toEqual(['s.jsonl'])
    expect(await fileStore(home).list()).toMatchObject([{ id: 's' }])
  })

  test('that cannot be written fails the turn, and loses nothing once it can', async () => {
    const home = tempFolder()
    const path = join(home, 'sessions/s.jsonl')
    const session = await open(home, ['answer'])
    mkdirSync(path)
    expect((await session.send('first')).error).toMatchObject({ code: 'store_failed' })
    rmSync(path, { recursive: true })
    await session.send('second')
    await session.close()
    expect((await open(home)).messages.map(textOf)).toEqual(['first', 'second', 'answer'])
  })

  test('is not made for a session in which nothing happened', async () => {
    const home = tempFolder()
    await (await open(home)).close()
    expect(readdirSync(join(home, 'sessions'))).toEqual([])
  })
})

test.each(['../s', 'a/b', '.hidden', '', 'x'.repeat(129)])('the id %j is refused', async id => {
  const session = testSession([store({ home: tempFolder() })], { id })
  await expect(session).rejects.toMatchObject({ code: 'invalid_session_id' })
})

describe('one writer', () => {
  test('at most wins a race for a session', async () => {
    const home = tempFolder()
    const attempts = await Promise.allSettled(Array.from({ length: 8 }, () => open(home)))
    const losers = attempts.filter(({ status }) => status === 'rejected')
    expect(losers.length).toBeGreaterThanOrEqual(7)
    expect(new Set(losers.map(({ reason }) => reason.code))).toEqual(new Set(['session_in_use']))
  })

  test('on another machine counts until its heartbeat stops', async () => {
    const home = tempFolder({ 'sessions/s.lock/elsewhere_1_1_0': '' })
    const foreign = join(home, 'sessions/s.lock/elsewhere_1_1_0')
    await expect(open(home)).rejects.toThrow('on another machine')
    utimesSync(foreign, 0, 0)
    await open(home)
    expect(existsSync(foreign)).toBe(false)
  })
})
