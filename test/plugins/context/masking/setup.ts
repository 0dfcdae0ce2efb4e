import { textOf } from 'taploop'
import { call } from 'taploop/testing'
import { tapping, tempFolder } from '../../../support/fixtures.ts'
import { world } from '../compaction/setup.ts'

export const price = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 }

/** Calls `c<from>` and on, whose results have about `tokens` each. */
export const fills = (from, count, tokens = 1500) =>
  Array.from({ length: count }, (_, at) =>
    named(`c${from + at}`, 'Fill', { id: from + at, tokens }),
  )

export const named = (id, name, input) => ({ calls: [{ ...call(name, input).calls[0], id }] })

export const lineOf = id => `[Output left out. To read: Recall { id: "${id}" }]`

/** The default plugins on a real adapter. `work` plays steps as one turn. */
export async function masked({ provider = 'anthropic', ...options } = {}) {
  const script = []
  const requests = []
  const watch = tapping('watch', hooks =>
    hooks.model.tap('watch', next => request => {
      if (request.purpose === 'step') requests.push(request)
      return next(request)
    }),
  )
  const state = await world(provider, {
    window: 1_000_000,
    steps: () => script.shift() ?? 'ok',
    ...options,
    model: { price, ...options.model },
    preset: {
      ...(options.stored && { home: tempFolder() }),
      permissions: { mode: 'accept-edits' },
      ...options.preset,
    },
    plugins: [watch, ...(options.plugins ?? [])],
  })
  const resultIn = (messages, id) =>
    messages.flatMap(({ results }) => results ?? []).find(({ callId }) => callId === id)
  return Object.assign(state, {
    requests,
    async work(...steps) {
      script.push(...steps.flat())
      const { status, error } = await state.send('Go on.')
      if (status !== 'done') throw new Error(error?.message ?? status)
    },
    maskings: () => state.entries.filter(({ type }) => type === 'masking'),
    /** The text of a call's result in the last request. */
    sent: id => textOf(resultIn(requests.at(-1).messages, id)),
    stored: id => textOf(resultIn(state.session.messages, id)),
  })
}
