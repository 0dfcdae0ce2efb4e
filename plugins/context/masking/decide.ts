import type { ActiveAgent, Prompt } from 'taploop'
import { fixedTokens, type ModelInfo, Models, promptTokens } from 'taploop/kit'
import { Backlog, type Candidate } from './backlog.ts'
import { cacheLifetimeMs, ratesOf, rewritesAll } from './prices.ts'
import { records, setups } from './state.ts'
import type { View } from './view.ts'

/** A pass also costs the model its recent reasoning, so passes are rare even where they are free. */
const least = { tokens: 5000, stepsBetween: 10 }

export const keptSteps = { usual: 10, few: 6 }

const backlogs = new WeakMap<View, Backlog>()

/** The calls to leave out before this step. Mostly none. */
export async function dueCalls(
  agent: ActiveAgent,
  view: View,
  prompt: Prompt,
): Promise<readonly Candidate[]> {
  const { keepSteps, optional } = setups.of(agent)
  const models = optional(Models)
  const model = models?.get(prompt.model)
  if (model?.price?.input === 0 || isTooSoon(agent, view)) return []

  const backlog = backlogs.get(view) ?? new Backlog(view.start)
  backlogs.set(view, backlog)
  backlog.update(agent)
  const lastOld = backlog.steps - (keepSteps ?? stepsToKeep(model))
  const old = backlog.candidates.filter(({ step }) => step <= lastOld)
  const freed = old.reduce((sum, { tokens }) => sum + tokens, 0)
  if (freed < least.tokens) return []

  const price = await models?.price(prompt.model, agent.signal)
  if (price?.input === 0) return []
  const { repliedAt = Date.now() } = records.of(agent)
  if (Date.now() - repliedAt > cacheLifetimeMs(model)) return old
  const { read, write } = ratesOf(model, price, price?.above ? promptTokens(prompt) : 0)
  const keeping =
    read * old.reduce((sum, { tokens, step }) => sum + tokens * (lastOld - step + 1), 0)
  const unchanged = rewritesAll(model, price) ? view.unchangedTokens + fixedTokens(prompt) : 0
  const rewriting = (write - read) * (unchanged + backlog.cachedTokens - freed)
  // Nobody knows how many steps will follow, so those that have gone by stand for them. For steady
  // work, the bill is lowest with a pass each time that the two costs meet.
  return keeping > rewriting ? old : []
}

/**
 * Each pass has the kept steps written again. Where that costs very many reads, passes are far
 * apart, so that with fewer kept the model still sees about as many steps on average.
 */
function stepsToKeep(model: ModelInfo | undefined): number {
  const { read, write } = ratesOf(model, model?.price, 0)
  return write > 30 * read ? keptSteps.few : keptSteps.usual
}

function isTooSoon({ messages }: ActiveAgent, { latest }: View): boolean {
  let steps = 0
  for (let at = latest?.length ?? messages.length; at < messages.length; at++)
    if (messages[at]?.role === 'assistant' && ++steps === least.stepsBetween) return false
  return latest !== undefined
}
