import { type Agent, type Message, type ModelRequest, messageOf, textOf } from 'taploop'
import type { ModelsService, Review, ReviewContext, Reviewer, Ruling } from 'taploop/kit'
import { withDeadline } from 'taploop/kit'
import type { Judgement, Policy } from './judgement.ts'
import { reviewFrom } from './verdicts.ts'

/** When a review is wanted. */
export type ReviewTerms = Pick<ReviewContext, 'mayAllow' | 'signal'>

/** The review of the layer that gave a ruling, if a layer did and has one. */
export function reviewerOf({ by, operation }: Ruling, policy: Policy): Reviewer | undefined {
  return by === 'layer' && operation ? policy.layer(operation.kind)?.review : undefined
}

/** Has layers take their second look at what they asked about. */
export class Reviews {
  readonly #main: Agent
  readonly #models: ModelsService | undefined
  readonly #limitMs: number
  /** `agent.ask` takes no signal, so a review's request is known again by its messages. */
  #signals: WeakMap<readonly Message[], AbortSignal> | undefined

  constructor(main: Agent, models: ModelsService | undefined, limitMs: number) {
    this.#main = main
    this.#models = models
    this.#limitMs = limitMs
  }

  /** The asks as their reviews leave them, or `undefined` if no layer took one up. */
  async of(
    asks: readonly Ruling[],
    judgement: Judgement,
    terms: ReviewTerms,
  ): Promise<Ruling[] | undefined> {
    const reviews = await Promise.all(asks.map(ask => this.#review(ask, judgement, terms)))
    if (reviews.every(review => review === undefined)) return undefined
    return asks.map((ask, at) => amended(ask, reviews[at] ?? {}, terms.mayAllow))
  }

  /** Makes a review's model request end when the review does. */
  withSignal(request: ModelRequest): ModelRequest {
    const signal = this.#signals?.get(request.messages)
    return signal ? { ...request, signal } : request
  }

  async #review(
    ask: Ruling,
    { policy, context }: Judgement,
    { mayAllow, signal: wanted }: ReviewTerms,
  ): Promise<Review | undefined> {
    const reviewer = reviewerOf(ask, policy)
    if (!reviewer || !ask.operation || wanted.aborted) return undefined
    const { agent } = context
    const { operation } = ask
    const late = new Error(`It took over ${this.#limitMs} ms.`)
    try {
      const review = await withDeadline(this.#limitMs, late, wanted, signal =>
        reviewer(operation, {
          ...context,
          mayAllow,
          signal,
          models: this.#models,
          // The main agent's, since a sub-agent's first message was written by a model.
          userTexts: this.#main.messages.flatMap(each =>
            each.role === 'user' && each.source === undefined ? textOf(each) : [],
          ),
          ask: async (prompt, purpose) => {
            signal.throwIfAborted()
            const messages = [...prompt.messages]
            this.#signals ??= new WeakMap()
            this.#signals.set(messages, signal)
            return agent.ask({ ...prompt, messages }, purpose)
          },
        }),
      )
      return review === undefined ? undefined : reviewFrom(review)
    } catch (error) {
      const message = `The review by ${ask.name} failed, and changes nothing: ${messageOf(error)}`
      if (!wanted.aborted)
        agent.emit({ type: 'diagnostic', level: 'info', code: 'review_failed', message })
      return {}
    }
  }
}

/** A review can add a warning, and never takes one away. */
function amended(ask: Ruling, { allow, warning, grants }: Review, mayAllow: boolean): Ruling {
  if (warning) return { ...ask, warning: [ask.warning, warning].filter(Boolean).join(' ') }
  if (!allow || !mayAllow) return grants ? { ...ask, grants } : ask
  const { by, name, operation } = ask
  return { outcome: 'allow', by, name, operation, reason: 'Its review allows it in auto mode.' }
}
