import { callsOf, type Message, type SessionContext, textOf } from 'taploop'
import type { ModeControl } from 'taploop/kit'
import { appendNote, clip, followEntries, isRewind, Models } from 'taploop/kit'

const source = 'plan-mode'

/** A tenth of the window, at three characters a token. */
const charsPerWindowToken = 0.3

/** Keeps the last accepted plan before the model. Returns the function that is told of one. */
export function keepAccepted(
  context: SessionContext,
  modes: ModeControl,
): (plan: string) => Promise<void> {
  const { hooks, agent: main, signal } = context
  let accepted: string | undefined
  const keptUpTo = followEntries(hooks, 'plan.kept')

  const keep = async (plan: string | undefined): Promise<void> => {
    if (plan === accepted) return
    accepted = plan
    await main.append({ type: 'plan.kept', plan })
  }

  hooks.open.tap('accepted', ({ entries }) => {
    accepted = entries.findLast(entry => entry.type === 'plan.kept')?.plan
  })

  hooks.restore.tap('accepted', async (agent, splice) => {
    if (agent.id !== main.id) return
    if (splice.reason === 'clear') await keep(undefined)
    if (isRewind(splice)) {
      const earlier = keptUpTo(splice.through).at(-1)?.plan
      // The leave to edit came with the acceptance, and goes with it.
      if (accepted !== undefined && accepted !== earlier) await modes.set('plan')
      await keep(earlier)
    }
    const plan = accepted
    if (plan === undefined || agent.messages.some(message => presents(message, plan))) return
    const window = (await context.optional(Models)?.contextWindow(undefined, signal)) ?? Infinity
    const text = noteOn(clip(plan, Math.floor(window * charsPerWindowToken)))
    if (!agent.messages.some(each => isOwn(each, text))) await appendNote(agent, source, text)
  })

  return keep
}

function presents(message: Message, plan: string): boolean {
  return callsOf(message).some(({ name, input }) => name === 'ExitPlanMode' && input.plan === plan)
}

function isOwn(message: Message, text: string): boolean {
  return message.role === 'user' && message.source === source && textOf(message).includes(text)
}

/** A model wrote the plan, so nothing in it may close the note. */
function noteOn(plan: string): string {
  const inert = plan.replace(/<(?=\s*(\/\s*)?note\b)/gi, '&lt;')
  return `The user accepted this plan of yours earlier. Some or all of it may be done.\n\n${inert}`
}
