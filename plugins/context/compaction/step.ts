import { type ActiveAgent, type ModelRequest, type Reply, TaploopError } from 'taploop'
import type { CompactionReport } from 'taploop/kit'
import {
  fixedTokens,
  inputTokens,
  type ModelHandler,
  messageTokens,
  promptTokens,
} from 'taploop/kit'
import { type PassRequest, pass } from './pass.ts'
import { isOverflow, limitOf, type Pressure } from './room.ts'
import { setups, windowOf } from './settings.ts'
import { stateOf } from './state.ts'

/** What is tried after each refusal of one step, in order. */
const pressures: readonly Pressure[] = [
  { share: 1 },
  { share: 1 / 4 },
  { share: 1, cutsRequest: true },
  { share: 1 / 4, cutsRequest: true },
  { share: 0, cutsRequest: true },
]

/** How often in a row compaction may leave a turn's window full. */
const maxIneffective = 3

/** Wraps `model`: fits each step to the window, and holds a summary to its time limit. */
export function fitRequests(next: ModelHandler, agent: ActiveAgent): ModelHandler {
  return async request => {
    if (request.purpose === 'step') return fittedStep(agent, request, next)
    // A reply that was thrown away comes by again, so that the turn counts its usage.
    if (request.purpose === 'compaction.withdrawn') return request.messages[0] as Reply
    const { deadline } = stateOf(agent)
    const limited = request.purpose === 'compaction' && deadline
    return next(limited ? { ...request, signal: deadline } : request)
  }
}

/** Makes one step's request, with a pass before it if one is due, and after it if it overflows. */
async function fittedStep(
  agent: ActiveAgent,
  request: ModelRequest,
  next: ModelHandler,
): Promise<Reply> {
  const { settings } = setups.of(agent)
  const state = stateOf(agent)
  const { system, tools, model, signal } = request
  const [history, { restored }] = [agent.messages, state]
  const before = promptTokens(request, state.measured)
  state.frame = { system, tools }
  state.measured = { prompt: { system, tools, messages: request.messages }, tokens: before }

  let window = await windowOf(agent, model, signal)
  let sent = request
  const reports: CompactionReport[] = []
  const untried = [...pressures]

  function undoOnFailure(): void {
    const { trigger } = reports.at(-1) as CompactionReport
    const messages = history.filter(message => !restored.has(message))
    const end = agent.messages.length
    state.undo = { trigger, before: promptTokens(sent), after: before, messages, end }
  }

  /** Says whether the request has changed. */
  async function compact(order: Omit<PassRequest, 'window'>): Promise<boolean> {
    if (state.turn.ineffective >= maxIneffective) throw fullError(window)
    const skipsSummary = reports.some(({ error }) => error)
    const outcome = await pass(agent, sent, { ...order, window, skipsSummary })
    if (!outcome) return false
    reports.push(outcome.report)
    sent = { ...sent, messages: outcome.messages }
    // What was dropped for want of a summary is only worth losing if the step then succeeds.
    if (reports.some(({ method, error }) => method === 'truncation' && error)) undoOnFailure()
    return outcome.report.method !== 'none'
  }

  /** Presses harder until something gives. If nothing does, the history was not to blame. */
  async function recover(refusal: Error): Promise<void> {
    window = await windowOf(agent, model, signal)
    for (let pressure = untried.shift(); pressure; pressure = untried.shift())
      if (await compact({ ...pressure, trigger: 'overflow' })) return
    if (sent.messages !== request.messages) undoOnFailure()
    throw fullError(window, refusal)
  }

  async function answer(): Promise<Reply> {
    for (;;) {
      try {
        return await next(sent)
      } catch (error) {
        if (!isOverflow(error)) throw error
        request.onDelta({ type: 'reset' })
        await recover(error)
      }
    }
  }

  const due = before >= limitOf(settings, window, fixedTokens(request))
  const leastGain = state.turn.ineffective > 0 ? window / 10 : 0
  if (due) await compact({ trigger: 'threshold', share: 1, leastGain })

  let reply = await answer()
  if (ranOutOfRoom(reply, sent, window) && (await compact({ trigger: 'overflow', share: 1 }))) {
    request.onDelta({ type: 'reset' })
    await agent.ask({ system: [], tools: [], messages: [reply] }, 'compaction.withdrawn')
    reply = await answer()
  }

  state.undo = undefined
  const counted = reply.usage ? inputTokens(reply.usage) : 0
  const last = reports.at(-1)
  const ineffective = last
    ? isStillFull(counted || last.after, before, window, limitOf(settings, window))
    : due && counted > window * 0.95
  if (ineffective) state.turn.ineffective++
  else if (last) state.turn.ineffective = 0
  return reply
}

/** Whether a reply was cut off by the window, rather than by the limit on output. */
function ranOutOfRoom(reply: Reply, request: ModelRequest, window: number): boolean {
  if (reply.stop !== 'length') return false
  // With no output at all, the prompt alone was too much, whatever the window is said to be.
  if (reply.content.length === 0 && !reply.usage?.outputTokens) return true
  const input = (reply.usage && inputTokens(reply.usage)) || promptTokens(request)
  const output = reply.usage?.outputTokens || messageTokens(reply)
  return input > window / 2 && input + output > window * 0.9
}

function isStillFull(after: number, before: number, window: number, limit: number): boolean {
  return after > window * 0.9 || (after > limit && before - after < window / 20)
}

function fullError(window: number, refusal?: Error): TaploopError {
  const advice =
    'Shorten the system prompt, use fewer tools, check contextWindow, or switch to a larger model. ' +
    '/clear starts afresh.'
  const cause = refusal ? ` The last refusal: ${refusal.message}` : ''
  return new TaploopError(
    'context_full',
    `Compaction frees too little of the window of ${window} tokens. ${advice}${cause}`,
  )
}
