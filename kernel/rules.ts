import { isDeepStrictEqual } from 'node:util'
import {
  AsyncSeriesBailHook,
  AsyncSeriesHook,
  AsyncSeriesWaterfallHook,
  SyncHook,
  SyncWaterfallHook,
} from 'tapable'
import { isMessage, isObject, isOutput } from './messages.ts'
import type { Hooks } from './types/hooks.ts'
import type { Call } from './types/messages.ts'

/** How one hook runs its taps. */
export interface Rule {
  readonly kind: new (args: never) => unknown
  /** The argument whose `signal` is checked before each tap, since tapable cannot cancel. */
  readonly signalAt?: 0 | 1
  /** A tap may wait for a person or a task, so its plugin's removal ends the wait. */
  readonly waitsLong?: boolean
  /** Turns what a tap returned into what tapable should see, or throws. */
  readonly accept?: Accept
}

/** `given` is the tap's first argument. */
type Accept = (value: unknown, plugin: string, given: never) => unknown

const expecting = (shape: string, fits: (value: Record<string, unknown>) => unknown) => {
  return (value: unknown): unknown => {
    if (isObject(value) && fits(value)) return value
    throw new Error(`it must return ${shape}.`)
  }
}
const orNothing =
  (accept: Accept): Accept =>
  (value, plugin, given) =>
    value ? accept(value, plugin, given) : undefined
const turnResult = expecting('{ status, text, usage }', value => value.status && value.usage)
const prompt = expecting('{ system, tools, messages }', value => {
  checkPromptFields(value)
  return [value.system, value.tools, value.messages].every(Array.isArray)
})
const reply = expecting('a reply', value => isMessage(value) && value.role === 'assistant')
const call = expecting('{ id, name, input }', value => isObject(value.input))

const promptFields = ['system', 'tools', 'messages', 'model', 'maxOutputTokens']

/** Throws for a field that would be dropped on the way to the provider. */
export function checkPromptFields(prompt: object): void {
  for (const [field, value] of Object.entries(prompt))
    if (value !== undefined && !promptFields.includes(field))
      throw new Error(
        `no adapter sends "${field}". A prompt has only ${promptFields.join(', ')}. ` +
          'To send more, add it in the model hook, and read it in an adapter of your own.',
      )
}

function preparedCall(value: unknown, _plugin: string, given: Call): Call {
  const { id = given.id, name = given.name, input } = call(value) as Call
  if (id === given.id && name === given.name) return Object.freeze({ id, name, input })
  throw new Error(
    "only a call's input can be changed, not its name or id. To run another tool in its place, " +
      'return the result of agent.run({ name, input }) from a tool wrapper.',
  )
}

/** Whether a wrapper passes on another call than the one that it was given. */
export function isChanged(given: Call, passed: Partial<Call> | undefined): boolean {
  const { id, name, input } = { ...given, ...passed }
  return id !== given.id || name !== given.name || !isDeepStrictEqual(input, given.input)
}

export const changedCall =
  'a wrapper passed a changed call to next, so nothing ran. Rewrite the input in prepareCall, ' +
  'where the guards see it, or run the call yourself in a tool wrapper and return its output.'

/** Plain tapable would end the chain on any value, and so skip the gate. */
function denial(value: unknown, plugin: string): unknown {
  if (!isObject(value) || (!value.deny && value.deny !== '')) return undefined
  const explained = typeof value.deny === 'string' && value.deny.trim() !== ''
  const deny = explained ? value.deny : `Refused by ${plugin}.`
  return { deny, endTurn: value.endTurn === true, by: plugin }
}

export const rules: Record<keyof Hooks, Rule> = {
  open: { kind: AsyncSeriesHook },
  input: { kind: AsyncSeriesBailHook, signalAt: 0, accept: orNothing(turnResult) },
  action: { kind: AsyncSeriesBailHook, waitsLong: true },
  turn: { kind: SyncWaterfallHook, accept: turnResult },
  beforeStep: { kind: AsyncSeriesHook, signalAt: 0 },
  request: { kind: AsyncSeriesWaterfallHook, signalAt: 1, accept: orNothing(prompt) },
  model: { kind: SyncWaterfallHook, signalAt: 1, accept: reply },
  dispatch: { kind: SyncWaterfallHook, signalAt: 1 },
  prepareCall: { kind: AsyncSeriesWaterfallHook, signalAt: 1, accept: orNothing(preparedCall) },
  guard: { kind: AsyncSeriesBailHook, signalAt: 1, accept: denial, waitsLong: true },
  tool: {
    kind: SyncWaterfallHook,
    signalAt: 1,
    accept: expecting('{ status, content }', isOutput),
  },
  record: { kind: AsyncSeriesHook },
  restore: { kind: AsyncSeriesHook },
  stopping: { kind: AsyncSeriesBailHook, signalAt: 1, accept: value => value || undefined },
  idle: { kind: SyncHook },
  emit: { kind: SyncWaterfallHook },
  event: { kind: SyncHook },
  close: { kind: AsyncSeriesHook },
}
