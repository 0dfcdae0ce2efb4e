import type { ActiveAgent, Agent, Entries, Hooks, Prompt } from 'taploop'
import {
  fixedTokens,
  type ModelHandler,
  messagesTokens,
  promptTokens,
  stepFollows,
} from 'taploop/kit'
import type { Candidate } from './backlog.ts'
import { dueCalls, keptSteps } from './decide.ts'
import { records, setups } from './state.ts'
import { own, viewOf } from './view.ts'

/** Gives a step's prompt without what has been masked, after a new pass if one is due. */
export async function maskRequest(prompt: Prompt, agent: ActiveAgent): Promise<Prompt> {
  if (isShort(agent) && records.of(agent).changes.length === 0) return prompt
  const cannotRecall = !prompt.tools.some(({ name }) => name === 'Recall')
  agent.state(own).cannotRecall = cannotRecall
  if (cannotRecall) return prompt
  const masked = (): Prompt => ({ ...prompt, messages: viewOf(agent).of(prompt.messages) })
  const sent = masked()
  const due = await dueCalls(agent, viewOf(agent), sent)
  if (due.length === 0) return sent
  await recordPass(agent, due, sent)
  return masked()
}

const isShort = (agent: ActiveAgent): boolean =>
  agent.messages.length <= (setups.of(agent).keepSteps ?? keptSteps.few) * 2

async function recordPass(
  agent: ActiveAgent,
  calls: readonly Candidate[],
  prompt: Prompt,
): Promise<void> {
  const before = promptTokens(prompt)
  const freed = calls.reduce((sum, { tokens }) => sum + tokens, 0)
  // The server counts only the whole, so what is freed is taken as a share of that.
  const share = freed / (fixedTokens(prompt) + messagesTokens(prompt.messages))
  await agent.append({
    type: 'masking',
    results: calls.filter(({ result }) => result).map(({ id }) => id),
    inputs: calls.filter(({ input }) => input).map(({ id }) => id),
    length: agent.messages.length,
    before,
    after: Math.round(before * Math.max(0, 1 - share)),
  })
}

/** About a full window. Compaction comes far later with masking, and no longer bounds the memory. */
const maxHeld = { tokens: 1_000_000, imageBytes: 24_000_000 }

/** Takes what is masked out of the history too, once that is a lot. What is sent stays the same. */
export function releaseMasked(agent: ActiveAgent): Promise<void> | undefined {
  if (records.of(agent).changes.length === 0 || agent.state(own).cannotRecall) return undefined
  const view = viewOf(agent)
  const isFull = view.held >= maxHeld.tokens || view.heldImageBytes >= maxHeld.imageBytes
  if (!isFull || !stepFollows(agent)) return undefined
  const { hooks } = setups.of(agent)
  if (!intercepted.has(hooks)) skipRestore(hooks)
  const messages = view.of(agent.messages)
  const splice = { start: 0, end: messages.length, messages, reason: 'masking' }
  return agent.append({ type: 'splice', ...splice }).then(() => {})
}

const intercepted = new WeakSet<Hooks>()

/** The model loses nothing by that splice, so no plugin has anything to tell it again. */
function skipRestore(hooks: Hooks): void {
  intercepted.add(hooks)
  hooks.restore.intercept({
    register: tap => ({
      ...tap,
      fn: (agent: Agent, splice: Entries['splice'], done: () => void) =>
        splice.reason === 'masking' ? done() : tap.fn(agent, splice, done),
    }),
  })
}

/** Wraps `model`: has the provider keep the part that the next pass will leave as it is. */
export function markCachePoints(next: ModelHandler, agent: ActiveAgent): ModelHandler {
  return request => {
    const { view } = agent.state(own)
    if (!view?.ends.length || request.purpose !== 'step') return next(request)
    // A pass reads up to the end of the one before it, and writes from there.
    const isPass = view.latest?.length === agent.messages.length
    const ends = view.ends.slice(isPass ? 0 : -1).map(end => request.messages.lastIndexOf(end))
    return next({ ...request, cachePoints: ends.filter(at => at >= 0) })
  }
}
