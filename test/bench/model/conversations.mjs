// A script gives a step's call as `{ name, input, expect }`, where `expect` lists texts that its
// result must have. It is given the step's number, the engine's `tools`, and the turn's number.
import assert from 'node:assert/strict'
import { deltasOf, linesOf } from './work.mjs'

/** Enough for the last result and for whatever an engine puts after its messages. */
const tailBytes = 128_000

/**
 * Follows each turn by the end of its requests alone, and keeps its last request, which is checked
 * in full once the measured process has ended.
 */
export function conversations(engine, protocol, ownScripts) {
  const read = (step, tools) => ({ ...tools.read(`file-${step}.txt`), expect: linesOf(step) })
  const scripts = { read, ...ownScripts }
  const turns = []

  function turnOf(tail) {
    const [task, call] = [tail.lastIndexOf('Bench task: '), tail.lastIndexOf('call_bench_')]
    if (task > call) {
      const [, name, steps] = tail.slice(task).match(/^Bench task: (\w+), (\d+) steps/)
      const id = turns.length
      const script = step => scripts[name](step, engine.tools, id)
      // Of turns without calls, which may be thousands, only the last request is kept.
      if (turns.at(-1)?.steps === 0 && turns.at(-1).last) turns.at(-1).last = 'dropped'
      turns.push({ id, script, steps: +steps, step: 0, size: 0 })
      return turns.at(-1)
    }
    assert(call >= 0, 'A request ends with neither a task nor a result.')
    const [, id, step] = tail.slice(call).match(/^call_bench_(\d+)_(\d+)/)
    const turn = turns[id]
    assert.equal(+step, turn.step, 'A request was repeated, or a step left out.')
    const result = tail.slice(call, call + 600)
    assert(tail.includes(turn.expect.at(-1)), `Step ${step} has the wrong result: ${result}`)
    return turn
  }

  return {
    reply(chunks, size) {
      const turn = turnOf(tailOf(chunks))
      assert(size > turn.size, 'The history has shrunk.')
      turn.size = size
      const step = ++turn.step
      const tag = `${turn.id}_${step}`
      if (step > turn.steps) {
        turn.last = chunks
        return { tag, deltas: deltasOf(step) }
      }
      const { name, input, expect } = turn.script(step)
      turn.expect = expect
      const call = { id: `call_bench_${tag}`, name, json: JSON.stringify(input) }
      return { tag, deltas: deltasOf(step), call }
    },

    verify(earlier) {
      for (const { id, script, steps, last } of turns) {
        assert(last, 'A turn stopped before its last step.')
        if (last === 'dropped') continue
        const { results, replies } = protocol.historyOf(JSON.parse(Buffer.concat(last)))
        const before = id === turns.length - 1 ? earlier : 0
        assert(results.length >= before + steps, 'Results are missing from the history.')
        if (turns.every(turn => turn.steps === 0))
          assert(replies.length >= id, 'Replies are missing from the history.')
        for (let step = 1; step <= steps; step++) {
          const [result, reply] = [results, replies].map(list => list.at(step - 1 - steps))
          for (const text of script(step).expect)
            assert(result.includes(text), `The result of step ${step} lacks "${text}": ${result}`)
          assert(reply.includes(deltasOf(step).join('').trim()), `Reply ${step} is not intact.`)
        }
      }
    },
  }
}

function tailOf(chunks) {
  let tail = ''
  for (let index = chunks.length - 1; index >= 0 && tail.length < tailBytes; index--) {
    const chunk = chunks[index]
    tail = chunk.toString('latin1', Math.max(0, chunk.length - tailBytes + tail.length)) + tail
  }
  return tail
}
