import { isDeepStrictEqual } from 'node:util'
import { isMessage, isObject, isOutput } from './messages.ts'
import type { Hooks } from './types/hooks.ts'
import type { Call } from './types/messages.ts'
import type { SessionEvent } from './types/records.ts'

/** What the kernel asks of one hook's taps. */
export interface Rule {
  readonly kind: 'series' | 'bail' | 'waterfall' | 'observer' | 'rewriter' | 'wrapper'
  /** The names of its arguments. */
  readonly args: readonly string[]
  /** The argument whose `signal` is checked before each tap, since tapable cannot cancel. */
  readonly signalAt?: 0 | 1
  /** A tap may wait for a person or a task, so its plugin's removal ends the wait. */
  readonly waitsLong?: boolean
  /** Its first argument has a `type`, so a tap may ask for only some `types`. */
  readonly isTyped?: boolean
  /** Turns a tap's answer to its first argument into what tapable should see, or throws. */
  accept?(answer: unknown, given: never, plugin: string): unknown
}

const expecting =
  (shape: string, fits: (value: Record<string, unknown>) => unknown) =>
  (value: unknown): unknown => {
    if (isObject(value) && fits(value)) return value
    throw new Error(`it must return ${shape}.`)
  }
const turnResult = expecting('{ status, text, usage }', value => value.status && value.usage)
const reply = expecting('a reply', value => isMessage(value) && value.role === 'assistant')
const output = expecting('{ status, content }', isOutput)
const call = expecting('{ id, name, input }', value => isObject(value.input))
const promptFields =
  'system tools messages model maxOutputTokens temperature headers providerFields'.split(' ')

/** Throws unless this is a prompt, with no field that would be dropped on its way. */
export const checkPrompt = expecting('{ system, tools, messages }', prompt => {
  const stray = Object.keys(prompt).find(key => !promptFields.includes(key))
  if (!stray) return [prompt.system, prompt.tools, prompt.messages].every(Array.isArray)
  throw new Error(
    `no adapter sends "${stray}". A prompt has only ${promptFields.join(', ')}. ` +
      "To send a field of the provider's own, put it in providerFields.",
  )
})

function preparedCall(answer: unknown, given: Call): Call | undefined {
  if (!answer) return undefined
  const { id = given.id, name = given.name, input } = call(answer) as Call
  if (id === given.id && name === given.name)
    return input === given.input ? given : Object.freeze({ ...given, input })
  throw new Error(
    "only a call's input can be changed, not its name or id. To run another tool in its place, " +
      'return the result of agent.run({ name, input }) from a tool wrapper.',
  )
}

/** Plain tapable would end the chain on any value, and so skip the gate. */
function denial(answer: unknown, _call: Call, by: string): unknown {
  if (!isObject(answer) || (!answer.deny && answer.deny !== '')) return undefined
  const explained = typeof answer.deny === 'string' && answer.deny.trim() !== ''
  return {
    deny: explained ? answer.deny : `Refused by ${by}.`,
    endTurn: answer.endTurn === true,
    by,
  }
}

function sameEvent(answer: unknown, { type, seq, sessionId, agentId }: SessionEvent): unknown {
  if (!answer) return undefined
  if (isObject(answer) && answer.type === type) return { ...answer, seq, sessionId, agentId }
  throw new Error('it must return an event of the same type at once, or nothing.')
}

/** Says what to do instead, if a wrapper passes on another call than the one that it was given. */
export function changedCallProblem(given: Call, passed?: Partial<Call>): string | undefined {
  if (passed === given) return
  const { id, name, input } = { ...given, ...passed }
  if (id === given.id && name === given.name && isDeepStrictEqual(input, given.input)) return
  return (
    'a wrapper passed a changed call to next, so nothing ran. Rewrite the input in prepareCall, ' +
    'where the guards see it, or run the call yourself in a tool wrapper and return its output.'
  )
}

const wrapper = { kind: 'wrapper', args: ['next', 'agent'], signalAt: 1 } as const
const onCall = { args: ['call', 'agent'], signalAt: 1 } as const
const onInput = { args: ['input', 'agent'], signalAt: 0 } as const

export const rules: Record<keyof Hooks, Rule> = {
  open: { kind: 'series', args: ['log', 'agent'] },
  beforeInput: { kind: 'series', ...onInput },
  input: { kind: 'bail', ...onInput, accept: answer => (answer ? turnResult(answer) : undefined) },
  action: { kind: 'bail', args: ['name', 'args', 'agent'], waitsLong: true },
  turn: { ...wrapper, signalAt: undefined, accept: turnResult },
  beforeStep: { kind: 'series', args: ['agent'], signalAt: 0 },
  request: {
    kind: 'waterfall',
    args: ['prompt', 'agent'],
    signalAt: 1,
    accept: answer => (answer ? checkPrompt(answer) : undefined),
  },
  model: { ...wrapper, accept: reply },
  dispatch: wrapper,
  prepareCall: { kind: 'waterfall', ...onCall, accept: preparedCall },
  guard: { kind: 'bail', ...onCall, accept: denial, waitsLong: true },
  tool: { ...wrapper, accept: output },
  appended: { kind: 'observer', args: ['entry', 'agent'], isTyped: true },
  record: { kind: 'series', args: ['entry'], isTyped: true },
  restore: { kind: 'series', args: ['agent', 'splice'] },
  stopping: { kind: 'bail', args: ['reply', 'agent'], signalAt: 1, accept: v => v || undefined },
  idle: { kind: 'observer', args: ['agent', 'result'] },
  interrupt: { kind: 'observer', args: ['agent'] },
  emit: { kind: 'rewriter', args: ['event'], isTyped: true, accept: sameEvent },
  event: { kind: 'observer', args: ['event'], isTyped: true },
  close: { kind: 'series', args: ['agent'] },
}
