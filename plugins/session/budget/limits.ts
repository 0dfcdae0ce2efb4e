import type { Ending, JsonObject } from 'taploop'
import { type Amounts, formatDuration, type Limits } from 'taploop/kit'

/** What a limit applies to. */
export type Scope = 'turn' | 'session'

const count = { type: 'integer', minimum: 1 }

/** The JSON Schema of `Limits`. */
export const limitsSchema: JsonObject = {
  type: 'object',
  properties: {
    steps: count,
    tokens: count,
    cost: { type: 'number', exclusiveMinimum: 0 },
    timeMs: count,
  },
  additionalProperties: false,
}

/** A number with its thousands apart. */
export const grouped = (amount: number): string => amount.toLocaleString('en-US')

const counted = (noun: string) => (amount: number) =>
  `${grouped(amount)} ${noun}${amount === 1 ? '' : 's'}`

/** For each kind of limit, the code of its error and an amount in words. */
export const kinds = {
  steps: { code: 'step_limit', words: counted('step') },
  tokens: { code: 'token_limit', words: counted('token') },
  cost: { code: 'cost_limit', words: (cost: number) => `$${cost.toFixed(cost < 0.1 ? 4 : 2)}` },
  timeMs: { code: 'time_limit', words: formatDuration },
} as const

/** The names of the limits. */
export const kindNames = Object.keys(kinds) as readonly (keyof Amounts)[]

/** Ten times 0.1 is a little less than 1. */
const rounding = 1e-9

/** How a turn ends if `used` has reached one of the limits. */
export function reached(scope: Scope, limits: Limits, used: Limits): Ending | undefined {
  for (const kind of kindNames) {
    const limit = limits[kind]
    if (limit === undefined || (used[kind] ?? 0) < limit * (1 - rounding)) continue
    const { code, words } = kinds[kind]
    const option = `budget.${scope}.${kind}`
    const advice =
      scope === 'turn'
        ? `Send a message to go on, or raise ${option}.`
        : `Raise ${option} and resume it, or start a new session.`
    const message = `The ${scope} has reached its limit of ${words(limit)}. ${advice}`
    return { status: 'limit', error: { code, message } }
  }
  return undefined
}
