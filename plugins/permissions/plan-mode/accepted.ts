import { type ActiveAgent, type Agent, callsOf, type Entries, type Message } from 'taploop'
import { appendNote, clip, defineState, escapeNoteTags, isNote, isRewind } from 'taploop/kit'
import { planSession } from './session.ts'

const source = 'plan-mode'

/** A tenth of the window, at three characters a token. */
const charsPerWindowToken = 0.3

const reduce = { 'plan.kept': (_: unknown, { plan }: Entries['plan.kept']) => plan }

/** The accepted plan that the conversation rests on. */
export const accepted = defineState<string | undefined>({ initial: undefined, reduce })

/** The last plan in the log. It differs only if a clear or a rewind has just taken it back. */
export const lastKept = defineState<string | undefined>({
  scope: 'session',
  initial: undefined,
  reduce,
})

/** Makes this the accepted plan from here on. */
export async function keepPlan({ main }: Agent, plan: string | undefined): Promise<void> {
  if (plan !== lastKept.of(main)) await main.append({ type: 'plan.kept', plan })
}

/** Keeps the accepted plan before the model, after a splice. */
export async function restorePlan(
  agent: Agent & Partial<ActiveAgent>,
  splice: Entries['splice'],
): Promise<void> {
  if (agent.parentId !== undefined) return
  const { modes, models } = planSession.of(agent)
  const [plan, before] = [accepted.of(agent), lastKept.of(agent)]
  // The leave to edit came with the acceptance, and goes with it.
  if (isRewind(splice) && before !== undefined && before !== plan) await modes.set('plan')
  await keepPlan(agent, plan)
  if (plan === undefined || agent.messages.some(message => presents(message, plan))) return
  const signal = agent.signal ?? new AbortController().signal
  const window = (await models?.contextWindow(undefined, signal)) ?? Infinity
  const text = noteOn(clip(plan, Math.floor(window * charsPerWindowToken)))
  if (!agent.messages.some(each => isNote(each, source, text)))
    await appendNote(agent, source, text)
}

function presents(message: Message, plan: string): boolean {
  return callsOf(message).some(({ name, input }) => name === 'ExitPlanMode' && input.plan === plan)
}

/** A model wrote the plan, so nothing in it may close the note. */
function noteOn(plan: string): string {
  return `The user accepted this plan of yours earlier. Some or all of it may be done.\n\n${escapeNoteTags(plan)}`
}
