import { randomBytes } from 'node:crypto'
import { errorInfo, messageOf } from './errors.ts'
import { frozenJson, textOutput } from './messages.ts'
import { changedCallProblem } from './rules.ts'
import type { Turn } from './turn.ts'
import type { Call, CallPart, Denial, Output, Result } from './types/messages.ts'
import type { EntryDraft } from './types/records.ts'

/** How far a call got: its prepared form, its output, and the plugin that refused or failed it. */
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
  const answers: Promise<Result>[] = []

  /** What `dispatch` is given as `next`. A call that it repeats or invents is passed over. */
  async function inOrder(calls: readonly Call[]): Promise<void> {
    for (const call of calls) {
      const part = waiting.get(call.id)
      if (!part) continue
      waiting.delete(call.id)
      answers.push(runCall(turn, part, part.invalid ?? changedCallProblem(part, call)))
      await answers.at(-1)
    }
  }

  const dispatch = turn.bus.wrap('dispatch', inOrder, turn.agent)
  await turn.wait(dispatch(parts.map(callOf))).catch(error => turn.fail(error))
  // What is left was never dispatched: the turn ended first, or a scheduler dropped it.
  const left = [...waiting.values()]
  waiting.clear()
  for (const part of left) answers.push(runCall(turn, part, 'Not run: it was never scheduled.'))
  await Promise.all(answers)
}

/** Runs a plugin's own call. It has events, but no place in the history. */
export async function runSideCall(turn: Turn, call: Omit<Call, 'id'>): Promise<Result> {
  turn.agent.signal.throwIfAborted()
  return runCall(turn, frozenJson({ ...call, id: newCallId() }), undefined, async () => {})
}

/** Takes a call through `prepareCall` and `guard`, and no further. */
export async function checkCall(
  turn: Turn,
  given: Call,
  onPrepared?: (call: Call) => void,
): Promise<{ call: Call; denial?: Denial }> {
  const { agent, bus } = turn
  const prepared = (await turn.wait(bus.run('prepareCall', given, agent))) ?? given
  const call = prepared === given ? given : frozenJson(prepared)
  onPrepared?.(call)
  return { call, denial: await turn.wait(bus.run('guard', call, agent)) }
}

/** Takes one call to its result, records that, and announces it. An `invalid` one does not run. */
async function runCall(
  turn: Turn,
  given: Call,
  invalid: string | undefined,
  record = (entry: EntryDraft): Promise<void> => turn.record(entry),
): Promise<Result> {
  const recordStart = (): Promise<void> => record({ type: 'call.started', callId: given.id })
  const { call, output, endTurn, by } = await attempt(turn, given, invalid, recordStart)
  if (endTurn) turn.end({ status: 'refused' })
  const result = resultOf(call, output)
  await record({ type: 'result', result })
  turn.agent.emit({ type: 'tool.ended', call, result, ...(by && { by }) })
  return result
}

/** Takes a call through `prepareCall`, `guard` and `tool`. Never rejects. */
async function attempt(
  turn: Turn,
  given: Call,
  invalid: string | undefined,
  recordStart: () => Promise<void>,
): Promise<Attempt> {
  const { agent, bus } = turn
  let call = callOf(given)
  let phase = 'preparing' as 'preparing' | 'guarding' | 'running'
  try {
    agent.signal.throwIfAborted()
    if (invalid) return { call, output: textOutput('error', invalid) }
    const { denial } = await turn.retryOnPluginChange(() => {
      phase = 'preparing'
      call = callOf(given)
      return checkCall(turn, call, prepared => {
        phase = 'guarding'
        call = prepared
      })
    })
    if (denial) return { ...denial, call, output: textOutput('denied', String(denial.deny)) }

    await recordStart()
    agent.signal.throwIfAborted()
    agent.emit({ type: 'tool.started', call })
    // A listener may have interrupted.
    agent.signal.throwIfAborted()
    phase = 'running'
    // The kernel knows no tool: a registry of tools taps `tool`, and answers in place of this.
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
