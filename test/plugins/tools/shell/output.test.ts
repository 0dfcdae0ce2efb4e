import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { collectEvents, nextEvent } from 'taploop/testing'
import { expect, test } from 'vitest'
import { Excerpt } from '../../../../plugins/tools/shell/excerpt.ts'
import { MarkedStream } from '../../../../plugins/workspace/lib/marked-stream.ts'
import { openShell } from './open.ts'

const streamed = events => events.filter(event => event.type === 'tool.output')

test('stdout and stderr come in the order in which they were written', async () => {
  const { printed } = await openShell()
  const expected = Array.from({ length: 200 }, (_, n) => `out${n}\nerr${n}`).join('\n')
  expect(await printed('for n in {0..199}; do echo out$n; echo err$n >&2; done')).toBe(expected)
})

test.each([
  ['utf-8', 'a\\344\\275', '\\240\\345\\245\\275'],
  ['gbk', 'a\\304', '\\343\\272\\303'],
])('%s output streams, with a character whole across two reads', async (encoding, first, rest) => {
  const { printed, session, root } = await openShell({ options: { encoding } })
  const events = collectEvents(session)
  const begun = nextEvent(session, 'tool.output')
  const done = printed(`printf '${first}'; until [ -e go ]; do sleep 0.01; done; printf '${rest}'`)
  expect(await begun).toMatchObject({ callId: 'call_1', text: 'a' })
  writeFileSync(join(root, 'go'), '')
  expect(await done).toBe('a你好')
  expect(streamed(events).map(event => event.text)).toEqual(['a', '你好'])
})

test('colours and the states of a progress bar do not reach the model', async () => {
  const { printed } = await openShell()
  const pieces = ['\\033[3', '2mok\\033', '[0m\\n10%%', '\\r50%%\\r', '100%%\\n']
  const command = pieces.map(piece => `printf '${piece}'`).join('; sleep 0.01; ')
  expect(await printed(command)).toBe('ok\n100%')
})

test('bytes that are not text become replacement characters', async () => {
  const { printed } = await openShell()
  expect(await printed("printf 'a\\377b\\036c\\344'")).toBe('a\uFFFDb\x1ec\uFFFD')
})

test('of 50 MB, the model gets both ends and the client a bounded stream', async () => {
  const { printed, session } = await openShell({ options: { maxOutputChars: 1000 } })
  const events = collectEvents(session)
  const text = await printed('echo first; head -c 50000000 /dev/zero; echo last')
  const zeros = count => '\0'.repeat(count)
  expect(text).toBe(`first\n${zeros(494)}\n[… 49999011 characters left out …]\n${zeros(495)}last`)
  const sizes = streamed(events).map(event => event.text.length)
  expect(Math.max(...sizes)).toBeLessThan(16_100)
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(10_000_000)
  expect(streamed(events).at(-1).text).toMatch(/last\n$/)
})

test('an excerpt holds whole characters from both ends, and counts the rest', () => {
  const pieces = fc.array(fc.string({ unit: fc.constantFrom('a', 'b', '😀'), maxLength: 30 }))
  const holds = texts => {
    const excerpt = new Excerpt(20)
    for (const text of texts) excerpt.add(text)
    const whole = texts.join('')
    const [start, omitted, end] = excerpt.text.split(/\n\[… (\d+) characters left out …\]\n/)
    if (omitted === undefined) return expect(start).toBe(whole)
    expect(whole.startsWith(start) && whole.endsWith(end)).toBe(true)
    expect(start.length + Number(omitted) + end.length).toBe(whole.length)
    expect([9, 10]).toEqual(expect.arrayContaining([start.length, end.length]))
    expect(excerpt.text.isWellFormed()).toBe(true)
  }
  fc.assert(
    fc.property(pieces, texts => void holds(texts)),
    { seed: 1 },
  )
})

test('the end of output is found wherever reads split it, and look-alikes pass', async () => {
  const before = 'a\x1ei\x1e\x1eid'
  const bytes = Buffer.from(`${before}\x1eid\x1fafter`)
  for (let size = 1; size <= bytes.length; size++) {
    async function* chunks() {
      for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size)
    }
    let text = ''
    const stream = new MarkedStream(chunks())
    const read = () =>
      stream.readTo(Buffer.from('\x1eid\x1f'), part => {
        text += part
      })
    expect([await read(), text]).toEqual([true, before])
    expect([await read(), text]).toEqual([false, `${before}after`])
  }
})

test('after a flood, the end is whole characters', async () => {
  const { printed } = await openShell({ options: { maxOutputChars: 90_000 } })
  const text = await printed('yes 你好😀 | head -n 2000000')
  expect(text.replaceAll(/[你好😀\n]/gu, '')).toMatch(/^\[… \d+ characters left out …\]$/)
  expect(text.length).toBeGreaterThan(89_990)
})
