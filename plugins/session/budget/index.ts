import { noUsage } from 'taploop'
import { configurable, type Limits, LiveOptions, Models, Tools } from 'taploop/kit'
import { chargeRequests } from './charges.ts'
import { contextCommand } from './context.ts'
import { guardAgainstLoops } from './guard.ts'
import { ledger } from './ledger.ts'
import { limitsSchema, reached, type Scope } from './limits.ts'
import { Meter, waits } from './meter.ts'
import { budgets, measure, usageAction, usageCommand } from './usage.ts'

/** Options of `budget`. */
export interface BudgetOptions {
  /** The limits for each turn, including its sub-agents and side requests. Default: 5,000 steps. */
  readonly turn?: Limits
  /** The limits for the whole session, which keep counting after a resume. Default: none. */
  readonly session?: Limits
  /**
   * How often an agent may repeat itself without progress. It is warned at half as many. Default:
   * 8.
   */
  readonly repeats?: number | false
}

function limitsIn({ turn = {}, session = {} }: BudgetOptions): Record<Scope, Limits> {
  return { turn: { ...turn, steps: turn.steps ?? 5000 }, session }
}

/** Counts what a session uses, and ends a turn that reaches a limit or keeps repeating itself. */
export const budget = configurable<BudgetOptions, Record<Scope, Limits>>({
  name: 'budget',
  properties: {
    turn: limitsSchema,
    session: limitsSchema,
    repeats: { anyOf: [{ type: 'integer', minimum: 3 }, { enum: [false] }] },
  },
  create: ({ repeats = 8, ...options }) => ({
    uses: [Models, LiveOptions, Tools],
    state: [ledger],
    commands: [usageCommand, contextCommand],
    actions: [usageAction],
    setup({ optional }) {
      const limits = limitsIn(options)
      optional(LiveOptions)?.follow<BudgetOptions>('budget', next => {
        Object.assign(limits, limitsIn(next))
        return true
      })
      return limits
    },
    apply({ hooks, optional, signal, agent: main }, limits) {
      const meter = new Meter(limits, main)
      budgets.set(main, { meter, signal, models: optional(Models), tools: optional(Tools) })

      hooks.turn.tap({ name: 'meter', stage: 'limit' }, (next, agent) => () => {
        return meter.during(agent, next)
      })
      hooks.beforeStep.tap({ name: 'admit', stage: 'limit' }, agent => meter.beforeStep(agent))
      hooks.request.tap({ name: 'measure', stage: 'last' }, measure)
      // Inside `retry`, so that each attempt is charged to the model that it went to.
      hooks.model.tap({ name: 'charge', stage: 'outgoing' }, chargeRequests)
      hooks.event.tap({ name: 'waits', types: waits }, event => meter.observe(event))
      if (repeats) guardAgainstLoops(hooks, repeats)

      // For an engine without a queue, where input enters the history before its first step.
      if (Object.keys(limits.session).length > 0)
        hooks.input.tap({ name: 'hand-back', stage: 'verify' }, ({ content }) => {
          const spent = reached('session', limits.session, meter.used)
          return spent && { ...spent, text: '', usage: noUsage, returned: content }
        })
    },
  }),
})
