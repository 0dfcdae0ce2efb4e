import type { Usage } from 'taploop'
import type { NoArguments } from './actions.ts'

declare module 'taploop' {
  interface Entries {
    /** The time at work since the last such entry, and the request that ended it, if one did. */
    'budget.used': { readonly timeMs: number; readonly charge?: Charge }
  }
  interface Actions {
    'usage.get': { args: NoArguments; result: UsageReport }
  }
}

/** What has been used, by all agents and side requests together. */
export interface Amounts {
  /** Model requests that were answered. */
  readonly steps: number
  /** Input, cached or not, and output. */
  readonly tokens: number
  /** In US dollars. A limit needs a `price` for each model. */
  readonly cost: number
  /** Time at work. Waiting for input or for an approval does not count. */
  readonly timeMs: number
}

/** The most that may be used. What is left out has no limit. */
export type Limits = Partial<Amounts>

/** What one request used. */
export interface Charge {
  readonly model: string
  readonly usage: Usage
  /** False for an attempt that broke off. */
  readonly answered: boolean
  readonly estimated?: boolean
  /** A command made it although a limit of the session was spent. */
  readonly excused?: boolean
}

/** What one model was used for. */
export interface ModelUsage extends Usage {
  readonly model: string
  readonly steps: number
  /** Some of the tokens are estimates. */
  readonly estimated: boolean
  /** Some of the tokens had no price, and are missing from `cost`. */
  readonly unpriced: boolean
}

/** The answer of the action `usage.get`. */
export interface UsageReport {
  readonly total: Amounts
  readonly models: readonly ModelUsage[]
  readonly limits: Readonly<Record<'turn' | 'session', Limits>>
  /** The size of the main agent's next request, and its model's window if that is known. */
  readonly context: { readonly tokens: number; readonly window?: number }
}
