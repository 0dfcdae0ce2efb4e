import { setImmediate as tick } from 'node:timers/promises'
import fc from 'fast-check'
import { createEngine, textOf } from 'taploop'
import { defaultPlugins, Ui } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { follow } from '../../../clients/common/conversation/index.ts'
import { Store } from '../../../clients/common/view/store.ts'
import { tempFolder } from '../../support/fixtures.ts'

const ticks = async count => {
  for (let left = count; left > 0; left--) await tick()
}
async function until(isDone) {
  while (!(await isDone())) await tick()
}
const shown = ({ items }) => items.map(({ key, ...item }) => item)

/** Streams slowly, so that anything can happen in the middle of a reply. */
function model(random) {
  let count = 0
  const replies = {
    read: () => [call('Read', { file_path: 'a.txt' }), call('Glob', { pattern: '*.txt' })],
    write: () => [call('Write', { file_path: `n${count}.txt`, content: 'new\n' })],
    agent: () => [call('Agent', { description: `Job ${count}`, prompt: 'Do it' })],
    ask: () => [
      call('AskUserQuestion', {
        questions: [{ question: 'Which?', options: [{ label: 'A' }, { label: 'B' }] }],
      }),
    ],
  }
  return {
    name: 'slow-model',
    needs: [Ui],
    apply({ hooks, use }) {
      hooks.model.tap({ name: 'slow', stage: 'provide' }, () => async request => {
        const kind =
          request.purpose === 'step' &&
          count < 30 &&
          random(['end', 'end', 'end', 'fail', 'reset', 'notify', ...Object.keys(replies)])
        const [thought, text] = [`Thought ${++count}`, `Reply ${count}`]
        const deltas = [
          ['thinking', thought],
          ['text', 'Reply '],
          ['text', `${count}`],
        ]
        if (kind === 'reset') deltas.unshift(['text', 'Broken'], ['reset'])
        for (const [type, piece] of deltas) {
          request.onDelta({ type, text: piece })
          if (kind === 'notify') use(Ui).notify(`Notice ${count}`)
          await tick()
          request.signal.throwIfAborted()
        }
        if (kind === 'fail') throw new Error(`Failure ${count}`)
        const calls = (replies[kind]?.() ?? []).map(({ calls: [each] }, at) => ({
          type: 'call',
          id: `c${count}-${at}`,
          ...each,
        }))
        const content = [{ type: 'reasoning', text: thought }, { type: 'text', text }, ...calls]
        const usage = { inputTokens: 9, outputTokens: 1, cacheReadTokens: 0, cacheWriteTokens: 0 }
        return { role: 'assistant', content, stop: 'end', usage }
      })
    },
  }
}

/** A session across a network: events and answers are late, each in their own order. */
function distant(session, random) {
  let events = Promise.resolve()
  return {
    cwd: session.cwd,
    busy: session.busy,
    interrupt: session.interrupt,
    on(listener) {
      let isOn = true
      let isRepeating = true
      const off = session.on(event => {
        if (isRepeating) listener(event)
        else
          events = events
            .then(() => ticks(random([0, 0, 0, 1])))
            .then(() => isOn && listener(event))
      })
      isRepeating = false
      return () => {
        isOn = false
        off()
      }
    },
    call: (...args) => session.call(...args).finally(() => ticks(random([0, 1, 4]))),
    send: content => session.send(content).finally(() => events),
    drained: () => events,
  }
}

const moves = [
  'say',
  'say',
  'say',
  'mention',
  'answer',
  'answer',
  'stop',
  'takeBack',
  'reconnect',
  'restart',
  'settle',
  '/compact',
  '/usage',
  '/clear',
  'rewind',
]

test('what was followed live is what is loaded afresh, and each word is delivered or handed back, once and in order', async () => {
  const play = async (script, choices) => {
    let drawn = 0
    const random = list => list[choices[drawn++ % choices.length] % list.length]
    const cwd = tempFolder({ 'a.txt': 'one\n' })
    const delivered = []
    const listener = {
      name: 'listener',
      apply({ hooks }) {
        hooks.appended.tap('listen', ({ type, message }) => {
          if (type === 'message' && message.inputIds)
            delivered.push(...(textOf(message).match(/w\d+/g) ?? []))
        })
      },
    }
    const plugins = [...defaultPlugins({ retry: false }), model(random), listener]
    await using engine = await createEngine({ plugins })
    const open = () => engine.openSession({ id: 'one', cwd, interactive: true })
    let session = await open()
    const kept = { draft: '', unsent: [] }
    const mount = () => {
      const keep = {
        onDraft: draft => Object.assign(kept, { draft }),
        onUnsent: unsent => Object.assign(kept, { unsent }),
      }
      return new Store(distant(session, random), { ...kept, ...keep }, () => {})
    }
    let page = mount()
    let witness = follow(session, () => {})
    const handedBack = []
    const typed = []
    const say = text => {
      handedBack.push(page.draft.text.match(/w\d+/g) ?? [])
      page.draft.write(text)
      page.send()
    }
    async function answer() {
      const [request] = witness.state.requests
      if (!request) return
      const { id, type } = request
      const decision = random([
        { decision: 'once' },
        { decision: 'redirect', feedback: 'Not so' },
        { decision: 'reject' },
      ])
      await (type === 'ui'
        ? session.call('ui.respond', { id, value: [{ selected: ['A'], text: 'And more' }] })
        : session.call('approval.respond', { id, ...decision }))
    }
    async function settle() {
      await until(async () => {
        await answer()
        await page.session.drained()
        return !session.busy && page.state.isReady && page.state.sending.length === 0
      })
      await ticks(30)
      if (session.busy) await settle()
    }

    for (const [move, wait] of script) {
      if (move === 'say' || move === 'mention') {
        typed.push(`w${typed.length}`)
        say(`${typed.at(-1)}${move === 'mention' ? ' @a.txt' : ''}`)
      } else if (move === 'answer') await answer()
      else if (move === 'stop') await session.interrupt()
      else if (move === 'settle') await settle()
      else if (move === 'takeBack') {
        const last = (await session.call('queue.list')).at(-1)
        if (last) await session.call('queue.remove', { id: last.id }).catch(() => {})
      } else if (move === 'rewind') {
        await settle()
        const last = (await session.call('checkpoint.list')).at(random([-1, -2, 0]))
        // Its input comes back although it was delivered, so no page is there to take it.
        page.dispose()
        if (last) await session.call('checkpoint.rewind', { id: last.id, what: 'conversation' })
        page = mount()
      } else if (move === 'reconnect' || move === 'restart') {
        page.dispose()
        if (move === 'restart') {
          await session.close()
          session = await open()
          witness.stop()
          witness = follow(session, () => {})
        }
        page = mount()
      } else say(move)
      await ticks(wait)
    }
    await settle()

    const fresh = follow(session, () => {})
    await fresh.ready
    expect(fresh.state.earlier).toBeUndefined()
    for (const { state } of [witness, page]) {
      expect(shown(state)).toEqual(shown(fresh.state))
      expect([state.turn, state.requests, state.queued]).toEqual([
        undefined,
        [],
        fresh.state.queued,
      ])
    }
    handedBack.push(page.draft.text.match(/w\d+/g) ?? [])
    const number = word => Number(word.slice(1))
    const sorted = words => words.toSorted((a, b) => number(a) - number(b))
    expect(sorted([...delivered, ...handedBack.flat()])).toEqual(typed)
    expect(delivered).toEqual(sorted(delivered))
    // What the person takes back comes in the order in which they take it.
    if (!script.some(([move]) => move === 'takeBack'))
      for (const words of handedBack) expect(words).toEqual(sorted(words))
  }
  const script = fc.array(fc.tuple(fc.constantFrom(...moves), fc.constantFrom(0, 1, 2, 5, 12)), {
    minLength: 8,
    maxLength: 24,
  })
  const choices = fc.array(fc.nat(1000), { minLength: 40, maxLength: 40 })
  await fc.assert(fc.asyncProperty(script, choices, play), {
    seed: 23,
    numRuns: 25,
    endOnFailure: true,
  })
})
