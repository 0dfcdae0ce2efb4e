import { promisify } from 'node:util'
import {
  type Agent,
  abortable,
  type Input,
  type SessionContext,
  stages,
  type TapOptions,
  type TurnResult,
} from 'taploop'

type Answer = TurnResult | undefined
type Handler = (input: Input, agent: Agent) => Answer | Promise<Answer>

interface InputTap {
  readonly stage: number
  readonly handler: Handler
}

/** What brings a session's plugins up to date. */
interface Updater {
  isCurrent(): boolean
  update(): Promise<void>
}

/** The `input` taps of the plugins that the loader has put in one session. */
const inputTaps = (): Set<InputTap> => new Set()

/** The stage at which the loader looks for changes, ahead of every tap that they may concern. */
export const updateStage = stages.first - 100

/**
 * Has each input wait for the changes on disk. A firing keeps the taps that it began with, so those
 * of a plugin that joins meanwhile are run from here: one that redacts must not miss this input.
 */
export function updateOnInput({ hooks, agent }: SessionContext, updater: Updater): void {
  let missed: WeakMap<Input, InputTap[]> | undefined
  let last: Promise<Answer> | undefined

  async function catchUp(input: Input, known: ReadonlySet<InputTap>): Promise<Answer> {
    await abortable(updater.update(), input.signal)
    const joined = [...agent.state(inputTaps)].filter(tap => !known.has(tap))
    const inOrder = joined.sort((a, b) => a.stage - b.stage)
    const later = inOrder.filter(({ stage }) => stage > stages.first && stage < stages.provide)
    missed ??= new WeakMap()
    if (later.length > 0) missed.set(input, later)
    const early = inOrder.filter(({ stage }) => stage <= stages.first)
    return offer(early, input, agent)
  }

  hooks.input.tap({ name: 'update', stage: updateStage }, input => {
    if (!last && updater.isCurrent()) return undefined
    const known = new Set(agent.state(inputTaps))
    const next = (): Promise<Answer> => catchUp(input, known)
    // One after the other, so that no input overtakes one that waits.
    const own: Promise<Answer> = (last?.then(next, next) ?? next()).finally(() => {
      if (last === own) last = undefined
    })
    last = own
    return own
  })
  hooks.input.tap({ name: 'joined', stage: 'default' }, input => {
    const taps = missed?.get(input)
    return taps && offer(taps, input, agent)
  })
}

async function offer(taps: readonly InputTap[], input: Input, agent: Agent): Promise<Answer> {
  for (const { handler } of taps) {
    input.signal.throwIfAborted()
    const answer = await handler(input, agent)
    if (answer) return answer
  }
  return undefined
}

/** Notes each `input` tap that the plugin with this context makes, until it leaves. */
export function noteInputTaps(context: SessionContext): void {
  const { hooks, agent } = context
  const { input } = hooks
  const tap = (options: TapOptions, handler: Handler): void => {
    input.tap(options, handler)
    const { stage = 'default' } = typeof options === 'string' ? {} : options
    const noted = { stage: typeof stage === 'string' ? stages[stage] : stage, handler }
    agent.state(inputTaps).add(noted)
    context.signal.addEventListener('abort', () => agent.state(inputTaps).delete(noted))
  }
  const tapAsync = (options: TapOptions, handler: () => void): void =>
    tap(options, promisify(handler) as Handler)
  Object.defineProperty(hooks, 'input', { value: { tap, tapPromise: tap, tapAsync } })
}
