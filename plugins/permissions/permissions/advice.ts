import type { ActiveAgent, Call } from 'taploop'
import type { Adviser, Ruling } from 'taploop/kit'

type Occasion = 'onCall' | 'onAsk'

/** What the advisers say about one call. */
export class CallAdvice {
  /** The asks that advice lifted from the latest judgement. */
  lifted: readonly Ruling[] = []
  readonly #heard = new Set<Occasion>()
  readonly #advice: Ruling[] = []
  readonly #advisers: readonly Adviser[]
  readonly #call: Call
  readonly #agent: ActiveAgent

  constructor(advisers: readonly Adviser[], call: Call, agent: ActiveAgent) {
    this.#advisers = advisers
    this.#call = call
    this.#agent = agent
  }

  /** Asks each adviser, unless that has been done. Says whether there is new advice. */
  async hear(occasion: Occasion): Promise<boolean> {
    if (this.#heard.has(occasion)) return false
    this.#heard.add(occasion)
    const known = this.#advice.length
    for (const adviser of this.#advisers) {
      const advice = await adviser[occasion]?.(this.#call, this.#agent)
      this.#agent.signal.throwIfAborted()
      if (!advice) continue
      const { outcome, reason } = advice
      this.#advice.push({ outcome, ...(reason && { reason }), by: 'adviser', name: adviser.name })
    }
    return this.#advice.length > known
  }

  /** The strictest among these rulings and the advice. */
  over(judged: readonly Ruling[]): Ruling[] {
    const lifts = this.#advice.some(({ outcome }) => outcome === 'allow')
    this.lifted = judged.filter(({ outcome, by }) => lifts && outcome === 'ask' && by === 'layer')
    const all = [...judged.filter(ruling => !this.lifted.includes(ruling)), ...this.#advice]
    const strictest = ['deny', 'ask'].find(strict => all.some(each => each.outcome === strict))
    return all.filter(({ outcome }) => outcome === (strictest ?? 'allow'))
  }
}
