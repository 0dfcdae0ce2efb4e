import { addUsage, type Entries, noUsage, type Usage } from 'taploop'
import { type Amounts, type Charge, inputTokens, type ModelUsage } from 'taploop/kit'

/** The sum of some charges. */
export class Tally {
  steps = 0
  usage = noUsage
  estimated = false
  unpriced = false
  /** Requests under way. They count as steps, so that parallel agents cannot share the last one. */
  pending = 0

  add({ usage, answered, estimated = false }: Charge): void {
    if (answered) this.steps++
    this.usage = addUsage(this.usage, usage)
    this.estimated ||= estimated
    this.unpriced ||= usage.cost === undefined
  }

  amounts(timeMs: number): Amounts {
    const { steps, pending, usage } = this
    return { steps: steps + pending, tokens: tokensOf(usage), cost: usage.cost ?? 0, timeMs }
  }
}

/** All tokens of a usage. */
export function tokensOf(usage: Usage): number {
  return inputTokens(usage) + usage.outputTokens
}

/** A session's totals. They come from entries of their own, which no splice touches. */
export class Ledger {
  readonly total = new Tally()
  timeMs = 0
  /** The last request was excused, so that no further command is. */
  excused = false
  readonly #byModel = new Map<string, Tally>()

  take({ timeMs, charge }: Entries['budget.used']): void {
    this.timeMs += timeMs
    if (!charge) return
    const tally = this.#byModel.get(charge.model) ?? new Tally()
    this.#byModel.set(charge.model, tally)
    tally.add(charge)
    this.total.add(charge)
    this.excused = charge.excused === true
  }

  get models(): ModelUsage[] {
    return [...this.#byModel].map(([model, { steps, usage, estimated, unpriced }]) => ({
      model,
      steps,
      ...usage,
      estimated,
      unpriced,
    }))
  }
}
