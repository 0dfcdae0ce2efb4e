import { newCallId, runBatch } from './calls.ts'
import { callsOf, textOf } from './messages.ts'
import type { Turn } from './turn.ts'
import type { ActiveAgent } from './types/agent.ts'
import type { Delta, Message, Prompt, Reply } from './types/messages.ts'
import type { Ending, TurnResult } from './types/records.ts'

type Task = (agent: ActiveAgent) => unknown

/** Runs a turn inside its wrappers. Never rejects, and leaves no call without a result. */
export async function runTurn(turn: Turn, begin: Task, restore: Task): Promise<TurnResult> {
  const { agent, bus } = turn
  agent.emit({ type: 'turn.started', turnId: agent.turnId })
  let steps: Promise<TurnResult> | undefined
  let over = false
  const loop = async (): Promise<TurnResult> => {
    if (over) agent.signal.throwIfAborted()
    steps ??= runSteps(turn, begin, restore)
      .catch(error => turn.fail(error))
      .then(ending => {
        if (!agent.parentId) turn.runtime.stepLock.endStep()
        return turn.result(ending)
      })
    return steps
  }
  const wrapped = bus.wrap('turn', loop, agent)
  const result = await turn.waitWithGrace(wrapped()).catch(error => void turn.fail(error))
  over = true
  // A wrapper may have returned without waiting for the loop.
  const ending = turn.end(result ?? { status: 'interrupted' })
  await Promise.all([steps, ...[...turn.children].map(child => child.close())])
  return result ?? turn.result(ending)
}

/** The agent loop: steps, until the model has nothing more to call. Throws once the turn ends. */
async function runSteps(turn: Turn, begin: Task, restore: Task): Promise<Ending> {
  const { agent, bus } = turn
  await turn.waitWithGrace(Promise.resolve(begin(agent)))
  agent.signal.throwIfAborted()
  // An interrupt or a crash may have come between a splice and its restoring.
  await turn.wait(Promise.resolve(restore(agent)))
  for (;;) {
    await turn.betweenSteps()
    // An interrupt after a batch lands here: its results are kept, and no new step starts.
    await turn.wait(bus.run('beforeStep', agent))
    if (!awaitsReply(agent.messages)) return { status: 'done' }

    // From here to the last result of this step, the plugins hold still.
    await turn.betweenSteps({ thenLock: true })
    const bare: Prompt = { system: [], tools: [], messages: agent.messages }
    const prompt = (await turn.wait(bus.run('request', bare, agent))) ?? bare
    const reply = withUniqueIds(await streamReply(turn, prompt), turn)
    turn.text = textOf(reply)
    await turn.record({ type: 'message', message: reply })

    if (reply.stop === 'refusal') turn.end(declined)
    if (callsOf(reply).length > 0) {
      // From the history, which holds a frozen copy of the reply.
      await runBatch(turn, callsOf(agent.messages.findLast(({ role }) => role === 'assistant')))
      continue
    }

    const more = await turn.wait(bus.run('stopping', reply, agent))
    if (!more) return reply.stop === 'length' ? cutOff : { status: 'done' }
    if (typeof more === 'string') {
      const content = [{ type: 'text', text: more }] as const
      await turn.record({ type: 'message', message: { role: 'user', content, source: 'stopping' } })
    }
  }
}

const declined: Ending = {
  status: 'refused',
  error: { code: 'model_refused', message: 'The model declined to answer.' },
}

const cutOff: Ending = {
  status: 'limit',
  error: {
    code: 'output_limit',
    message: "The reply was cut off at the model's output limit. Ask it to go on.",
  },
}

function awaitsReply(messages: readonly Message[]): boolean {
  return messages.length > 0 && messages.at(-1)?.role !== 'assistant'
}

/** Asks the model, with deltas as events. What a person saw before interrupting is kept. */
async function streamReply(turn: Turn, prompt: Prompt): Promise<Reply> {
  const { agent } = turn
  /** The text that clients have been shown, or `undefined` if they were shown nothing. */
  let shown: string | undefined
  let settled = false
  const onDelta = (delta: Delta): void => {
    if (settled || agent.signal.aborted) return
    if (delta.type === 'text' || delta.type === 'thinking') {
      shown = (shown ?? '') + (delta.type === 'text' ? delta.text : '')
      agent.emit({ type: `${delta.type}.delta`, text: delta.text })
    } else if (delta.type === 'reset' && shown !== undefined) {
      shown = undefined
      agent.emit({ type: 'reply.withdrawn' })
    }
  }
  try {
    const reply = await turn.ask(prompt, 'step', onDelta)
    // A model that does not stream must still reach clients that only follow deltas.
    const text = shown ? '' : textOf(reply)
    if (text) onDelta({ type: 'text', text })
    return reply
  } catch (error) {
    if (agent.signal.aborted && shown?.trim())
      return { role: 'assistant', content: [{ type: 'text', text: shown }], stop: 'interrupted' }
    onDelta({ type: 'reset' })
    throw error
  } finally {
    settled = true
  }
}

/** Servers omit and repeat ids, and a result must belong to exactly one call. */
function withUniqueIds(reply: Reply, { history }: Turn): Reply {
  const taken = new Set([''])
  const content = reply.content.map(part => {
    if (part.type !== 'call') return part
    const id = taken.has(part.id) || history.hasUsed(part.id) ? newCallId() : part.id
    taken.add(id)
    return { ...part, id }
  })
  return { ...reply, content }
}
