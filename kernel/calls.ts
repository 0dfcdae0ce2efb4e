import { randomBytes } from 'node:crypto'
import { errorInfo, messageOf } from './errors.ts'
import { frozenJson, textOutput } from './messages.ts'
import { changedCallProblem } from './rules.ts'
import type { Turn } from './turn.ts'
import type { Call, CallPart, Output, Result } from './types/messages.ts'

/** How far a call got. */
interface Attempt {
  readonly call: Call
  readonly output: Output
  readonly endTurn?: boolean
  readonly by?: string
}

export function newCallId(): string {
  return `call_${randomBytes(12).toString('hex')}`
}

/** Gives each call of a reply exactly one result, whatever `dispatch` and the tools do. */
export async function runBatch(turn: Turn, parts: readonly CallPart[]): Promise<void> {
  const waiting = new Map(parts.map(part => [part.id, part]))
  const running: Promise<void>[] = []

  const answer = async (part: CallPart): Promise<void> => {
    const recordStart = (): Promise<void> => turn.record({ type: 'call.started', callId: part.id })
    const { call, output, endTurn, by } = await attempt(turn, part, recordStart)
    if (endTurn) turn.end({ status: 'refused' })
    const result = resultOf(call, output)
    await turn.record({ type: 'result', result })
    turn.agent.emit({ type: 'tool.ended', call, result, ...(by && { by }) })
  }

  const inOrder = async (calls: readonly Call[]): Promise<void> => {
    for (const call of calls) {
      const part = waiting.get(call.id)
      if (!part) continue
      waiting.delete(call.id)
      const invalid = part.invalid ?? changedCallProblem(part, call)
      const answered = answer({ ...part, invalid })
      running.push(answered)
      await answered
    }
  }

  try {
    await turn.wait(turn.bus.wrap('dispatch', inOrder, turn.agent)(parts.map(callOf)))
  } catch (error) {
    turn.fail(error)
  }
  // What is left was never dispatched: the turn ended first, or a scheduler dropped it.
  const invalid = 'Not run: it was never scheduled.'
  const left = [...waiting.values()].map(part => ({ ...part, invalid }))
  waiting.clear()
  await Promise.all([...running, ...left.map(answer)])
}

/** Runs a plugin's own call. It has events, but no place in the history. */
export async function runSideCall(turn: Turn, side: Call): Promise<Result> {
  turn.agent.signal.throwIfAborted()
  const { call, output, endTurn, by } = await attempt(turn, frozenJson(side), async () => {})
  if (endTurn) turn.end({ status: 'refused' })
  const result = resultOf(call, output)
  turn.agent.emit({ type: 'tool.ended', call, result, ...(by && { by }) })
  return result
}

/** Takes a call through `prepareCall`, `guard` and `tool`. Never rejects. */
async function attempt(
  turn: Turn,
  part: Call & { readonly invalid?: string },
  recordStart: () => Promise<void>,
): Promise<Attempt> {
  const { agent, bus } = turn
  let call = callOf(part)
  let phase = 'preparing' as 'preparing' | 'guarding' | 'running'
  try {
    agent.signal.throwIfAborted()
    if (part.invalid) return { call, output: textOutput('error', part.invalid) }
    const denial = await turn.retryOnPluginChange(async () => {
      phase = 'preparing'
      call = callOf(part)
      const prepared = (await turn.wait(bus.run('prepareCall', call, agent))) ?? call
      if (prepared !== call) call = callOf({ ...call, input: frozenJson(prepared.input) })
      phase = 'guarding'
      return turn.wait(bus.run('guard', call, agent))
    })
    if (denial) return { ...denial, call, output: textOutput('denied', denial.deny) }

    await recordStart()
    agent.signal.throwIfAborted()
    agent.emit({ type: 'tool.started', call })
    agent.signal.throwIfAborted()
    phase = 'running'
    const noTool = async (): Promise<Output> =>
      textOutput('error', `No tool is named ${call.name}.`)
    return { call, output: await turn.waitWithGrace(bus.wrap('tool', noTool, agent)(call)) }
  } catch (error) {
    const { message, plugin: by } = errorInfo(error)
    if (!agent.signal.aborted)
      return { call, by, output: textOutput(phase === 'guarding' ? 'denied' : 'error', message) }
    const text =
      phase === 'running'
        ? `Stopped: ${turn.reason} while this ran. It may have taken partial effect.`
        : `Not run: ${turn.reason}.`
    return { call, output: textOutput('cancelled', text) }
  }
}

function callOf({ id, name, input }: Call): Call {
  return Object.freeze({ id, name, input })
}

function resultOf({ id: callId }: Call, { status, content, details }: Output): Result {
  try {
    return frozenJson({ callId, status, content, details })
  } catch (error) {
    const text = `The tool ran, but its output is not JSON: ${messageOf(error)}`
    return { callId, ...textOutput('error', text) }
  }
}
