import { type ActiveAgent, errorInfo, type Reply } from 'taploop'
import { type Failure, isFailure, withRemark } from './failure.ts'

/** One request, ready to go to one model. */
export interface Route {
  /** The model's id at its provider. */
  readonly id: string
  /** Equal for routes to the same model on the same server. */
  readonly key: string
  ask(attempts?: number): Promise<Reply>
}

/** A refused key or request is left out: another model would only hide the mistake. */
const lasting = ['quota_spent', 'connection_failed', 'model_not_found']

function isUnavailable(error: unknown): error is Failure {
  return isFailure(error) && (error.retryable || lasting.includes(error.code))
}

/** Sends a session's requests to another model while their own is unavailable. */
export class Fallback {
  readonly name: string
  readonly #restMs: number
  /** Each model that is unavailable, with the time until which it is left alone. */
  readonly #outages = new Map<string, number>()

  constructor(name: string, restMs: number) {
    this.name = name
    this.#restMs = restMs
  }

  async ask(first: Route, second: Route, agent: ActiveAgent): Promise<Reply> {
    if (first.key === second.key) return first.ask()
    let cause: Failure | undefined
    if (performance.now() >= (this.#outages.get(first.key) ?? 0)) {
      try {
        return await this.#askFirst(first, agent)
      } catch (error) {
        if (!isUnavailable(error)) throw error
        cause = error
        const forMs = Math.max(this.#restMs, error.retryAfterMs ?? 0)
        this.#outages.set(first.key, performance.now() + forMs)
        const change = { from: first.id, to: second.id, forMs, error: errorInfo(error) }
        agent.emit({ type: 'model.fallback', ...change })
      }
    }
    try {
      return await second.ask()
    } catch (error) {
      // An overflow is cured further out, and the shorter request should come here again.
      if (!isFailure(error) || error.code === 'context_overflow') throw error
      if (cause) throw this.#bothFailed(first, cause, second, error)
      return this.#askFirst(first, agent).catch(own => {
        throw isUnavailable(own) ? this.#bothFailed(first, own, second, error) : own
      })
    }
  }

  /** A model that was unavailable gets a single attempt, so that no step pays the backoff again. */
  async #askFirst(first: Route, agent: ActiveAgent): Promise<Reply> {
    const reply = await first.ask(this.#outages.has(first.key) ? 1 : undefined)
    if (this.#outages.delete(first.key)) agent.emit({ type: 'model.recovered', model: first.id })
    return reply
  }

  #bothFailed(first: Route, cause: Failure, second: Route, error: Failure): Failure {
    this.#outages.delete(first.key)
    return withRemark(cause, `The fallback "${second.id}" failed too: ${error.message}`)
  }
}
