import fc from 'fast-check'
import { expect, test } from 'vitest'
import { outlineOf, pageOf, readPage } from '../../../plugins/session/transcript/pages.ts'

const content = text => [{ type: 'text', text }]
const said = (role, text, more) => ({
  type: 'message',
  message: { role, content: content(text), ...more },
})
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index))

/** Each kind of thing that happens, as its entries. `seq` is that of the entry before them. */
const happenings = {
  turns: (size, seq) =>
    many(size, index => [
      { type: 'checkpoint.turn', id: `${seq}.${index}`, root: '/' },
      said('user', `question ${seq}.${index}`),
      said('assistant', 'answer'),
    ]).flat(),
  steps: (size, seq) => many(3 * size, index => said('assistant', `step ${seq}.${index}`)),
  subagent: size => many(3 * size, () => ({ ...said('assistant', 'own'), agentId: 'other' })),
  waiting: (size, seq) => [
    { type: 'input.queued', id: `late ${seq}`, content: content('second') },
    ...many(4 * size, () => said('assistant', 'busy')),
    said('user', '', {
      content: [...content('first'), ...content('second')],
      inputIds: ['early', `late ${seq}`],
    }),
  ],
  rewind: (size, seq) => [
    { type: 'splice', reason: 'rewind', through: Math.max(0, seq - 5 * size), messages: [] },
  ],
  clear: () => [{ type: 'splice', reason: 'clear', messages: [] }],
}

function logOf(history) {
  const log = []
  for (const [kind, size] of history)
    for (const entry of happenings[kind](size, log.length))
      log.push({ agentId: 'main', ...entry, seq: log.length + 1 })
  return log
}

test('a page that is read in parts is the one that the whole log gives', async () => {
  const kinds = fc.constantFrom('turns', 'turns', 'steps', ...Object.keys(happenings))
  const size = fc.noBias(fc.integer({ min: 1, max: 250 }))
  const histories = fc.array(fc.tuple(kinds, size), { minLength: 4, maxLength: 9 })
  await fc.assert(
    fc.asyncProperty(histories, size, fc.nat(2), async (history, unsettled, surplus) => {
      const log = logOf(history)
      const [outline, through] = [log.flatMap(outlineOf), Math.max(0, log.length - unsettled)]
      const extra = [0, 37, Infinity][surplus]
      const read = async range => log.slice(Math.max(0, range.after - extra), range.through + extra)
      const check = async before => {
        const page = await readPage(read, outline, through, before)
        expect(JSON.stringify(page)).toBe(JSON.stringify(pageOf(log.slice(0, through), before)))
        return page.before
      }
      for (let before = await check(); before; ) before = await check(before)
      // A client may still hold a place that has since been rewound or cleared.
      await check(unsettled * 4)
    }),
    { seed: 1, numRuns: 60 },
  )
})

test.each(['turns', 'steps'])('a page of many %s needs only the log near it', async kind => {
  const log = logOf([
    ['turns', 1],
    [kind, 5000],
  ])
  for (const before of [undefined, 7000]) {
    let count = 0
    const read = async ({ after, through }) => {
      count += through - after
      return log.slice(after, through)
    }
    const page = await readPage(read, log.flatMap(outlineOf), log.length, before)
    expect(page).toEqual(pageOf(log, before))
    expect(count).toBeLessThanOrEqual(800)
  }
})
