import { describe, expect, test } from 'vitest'
import { never, tapping, tempFolder } from '../../../support/fixtures.ts'
import { fill, filler, turns, user, world } from './setup.ts'

const methods = w => w.passes().map(({ method }) => method)

describe('a summary that a limit cuts short', () => {
  test.each(['go on', '/compact'])(
    'is not paid for again by %j, in another process either, and its parts are kept',
    async input => {
      const w = await world('anthropic', {
        history: turns(8, 700),
        quick: { contextWindow: 2000 },
        summary: () => `part-${w.summaries.length}.`,
        preset: { home: tempFolder(), budget: { turn: { steps: 2 } } },
      })
      expect((await w.send('go')).error.code).toBe('step_limit')
      await w.open()
      expect((await w.send(input)).status).toBe('done')
      expect(w.passes()).toMatchObject([
        { method: 'truncation', error: { code: 'summary_cut_short' } },
      ])
      expect(w.summaries).toHaveLength(2)
      expect(JSON.stringify(w.session.messages)).toMatch(/part-2\..*were dropped.*answer-7/)
      await w.open()
      await w.send('/compact')
      expect(w.summaries.length).toBeGreaterThan(2)
    },
  )

  test('before any part is done gives way to truncation', async () => {
    const outOfTime = tapping('time', hooks =>
      hooks.model.tap('time', (next, agent) => request => {
        if (request.purpose === 'compaction') agent.end({ status: 'limit' })
        return next(request)
      }),
    )
    const w = await world('anthropic', { history: turns(6, 800), plugins: [outOfTime] })
    expect([(await w.send('a')).status, (await w.send('b')).status]).toEqual(['limit', 'done'])
    expect(methods(w)).toEqual(['none', 'truncation'])
  })
})

test.each([
  ['is unknown to its server', 'model_not_found', { server: { models: ['big'] } }],
  [
    'has no price under a limit on cost',
    'price_unknown',
    { model: { price: { input: 1, output: 1 } }, preset: { budget: { session: { cost: 5 } } } },
  ],
])("the step's model stands in for a quick one that %s", async (_, code, options) => {
  const quick = { contextWindow: 8000 }
  const w = await world('anthropic', { history: turns(6, 800), quick, ...options })
  expect((await w.send('go')).status).toBe('done')
  expect([methods(w), w.warnings()]).toEqual([['summary'], [code]])
  expect(new Set(w.summaries.map(({ body }) => body.model))).toEqual(new Set(['big']))
})

describe('while the provider is down', () => {
  const history = turns(6, 800)

  test.each([401, 529])('with %i, neither a step nor /compact costs history', async status => {
    let down = true
    const reply = words => () => (down ? { type: 'http', status } : words)
    const w = await world('anthropic', { history, steps: reply('ok'), summary: reply('SUMMARY') })
    expect((await w.send('go')).status).toBe('failed')
    expect((await w.send('/compact')).error.message).toMatch(/^The conversation is unchanged/)
    expect(w.session.messages).toMatchObject([...history, user('go')])
    down = false
    await w.send('again')
    expect(methods(w)).toEqual(['truncation', 'undo', 'none', 'summary'])
  })

  test('nor does a step that a person gives up on', async () => {
    const steps = () => void w.session.interrupt() ?? never()
    const w = await world('anthropic', { history, steps, summary: { type: 'http', status: 529 } })
    expect((await w.send('go')).status).toBe('interrupted')
    expect(w.session.messages).toMatchObject([...history, user('go'), { source: 'interruptions' }])
    expect(w.events.slice(-2)).toMatchObject([{ method: 'undo' }, { type: 'turn.ended' }])
  })
})

describe('a result that the provider refuses', () => {
  const server = { refuse: ({ raw }) => (raw.includes('out-BAD') ? 'Inappropriate.' : undefined) }
  const poisoned = history =>
    world('anthropic', {
      history,
      server,
      steps: [fill('BAD', 5), 'ok'],
      preset: { home: tempFolder() },
    })

  test.each([
    ['alone', []],
    ['after a long conversation', turns(3, 300)],
  ])('is blanked by /compact where it is kept, %s', async (_, history) => {
    const w = await poisoned(history)
    expect((await w.send('THE REQUEST')).error.code).toBe('bad_request')
    await w.open()
    expect((await w.send('/compact')).text).toContain('Tool results were left out')
    expect((await w.send('go on')).status).toBe('done')
    expect(w.last()).toMatch(/THE REQUEST.*left out, since/)
  })

  test('has the second failure name the way out', async () => {
    const w = await poisoned(turns(3, 300))
    expect((await w.send('a')).error.message).not.toContain('/compact')
    await w.open()
    expect((await w.send('b')).error.message).toMatch(/Inappropriate.*\/compact/)
    await w.send('/compact')
    expect((await w.send('c')).status).toBe('done')
    expect(w.last()).toContain('SUMMARY')
  })

  test('in the summary alone is left out of a second one', async () => {
    const refuse = request => (request.body.tools ? undefined : server.refuse(request))
    const steps = [fill('BAD', 5), filler(400), 'ok']
    const w = await world('anthropic', { server: { refuse }, steps })
    await w.send('a')
    await w.send('b')
    expect((await w.send('/compact')).status).toBe('done')
    expect(methods(w)).toEqual(['none', 'summary'])
  })
})
