import { addUsage, noUsage, type Usage } from 'taploop'
import { type Amounts, type Charge, defineState, inputTokens, type ModelUsage } from 'taploop/kit'

/** The sum of some charges. */
export interface Tally extends Pick<ModelUsage, 'steps' | 'estimated' | 'unpriced'> {
  readonly usage: Usage
}

/** The sum of no charges. */
export const noCharges: Tally = { steps: 0, usage: noUsage, estimated: false, unpriced: false }

/** A sum with one more charge. */
export function addCharge(tally: Tally, { usage, answered, estimated = false }: Charge): Tally {
  return {
    steps: tally.steps + (answered ? 1 : 0),
    usage: addUsage(tally.usage, usage),
    estimated: tally.estimated || estimated,
    unpriced: tally.unpriced || usage.cost === undefined,
  }
}

/** Requests under way count as steps, so that parallel agents cannot share the last one. */
export function amountsOf({ steps, usage }: Tally, pending: number, timeMs: number): Amounts {
  return { steps: steps + pending, tokens: tokensOf(usage), cost: usage.cost ?? 0, timeMs }
}

function tokensOf(usage: Usage): number {
  return inputTokens(usage) + usage.outputTokens
}

interface Ledger {
  readonly total: Tally
  readonly byModel: ReadonlyMap<string, Tally>
  readonly timeMs: number
  /** The last request was excused, so that no further command is. */
  readonly excused: boolean
}

/** A session's totals, which are the main agent's. No splice touches them. */
export const ledger = defineState<Ledger>({
  initial: { total: noCharges, byModel: new Map(), timeMs: 0, excused: false },
  scope: 'session',
  reduce: {
    'budget.used'(before, { charge, timeMs: more }) {
      const timeMs = before.timeMs + more
      if (!charge) return { ...before, timeMs }
      const own = addCharge(before.byModel.get(charge.model) ?? noCharges, charge)
      return {
        total: addCharge(before.total, charge),
        byModel: new Map(before.byModel).set(charge.model, own),
        timeMs,
        excused: charge.excused === true,
      }
    },
  },
})
