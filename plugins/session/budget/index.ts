import { noUsage, TaploopError } from 'taploop'
import { Commands, configurable, type Limits, LiveOptions, Models } from 'taploop/kit'
import { charged, priceUnknown } from './charges.ts'
import { guardAgainstLoops } from './guard.ts'
import { limitsSchema, reached, type Scope } from './limits.ts'
import { Meter } from './meter.ts'
import { offerUsage } from './usage.ts'

/** Options of `budget`. */
export interface BudgetOptions {
  /** For each turn, with its sub-agents and side requests. Default: 5,000 steps. */
  readonly turn?: Limits
  /** For the whole session, across resumes. Default: none. */
  readonly session?: Limits
  /** How often an agent may repeat itself in vain. It is warned at half as many. Default: 8. */
  readonly repeats?: number | false
}

function limitsIn({ turn = {}, session = {} }: BudgetOptions): Record<Scope, Limits> {
  return { turn: { ...turn, steps: turn.steps ?? 5000 }, session }
}

/** Counts what a session uses, and ends a turn that reaches a limit or goes round in circles. */
export const budget = configurable<BudgetOptions, Record<Scope, Limits>>({
  name: 'budget',
  properties: {
    turn: limitsSchema,
    session: limitsSchema,
    repeats: { anyOf: [{ type: 'integer', minimum: 3 }, { enum: [false] }] },
  },
  create: ({ repeats = 8, ...options }) => ({
    uses: [Models, Commands, LiveOptions],
    setup({ optional }) {
      const limits = limitsIn(options)
      optional(LiveOptions)?.follow<BudgetOptions>('budget', next => {
        Object.assign(limits, limitsIn(next))
        return true
      })
      return limits
    },
    apply(context, limits) {
      const { hooks } = context
      const models = context.optional(Models)
      const meter = new Meter(limits, context.agent)

      hooks.open.tap('totals', ({ entries }) => {
        for (const entry of entries) if (entry.type === 'budget.used') meter.ledger.take(entry)
      })

      hooks.turn.tap({ name: 'meter', stage: 'limit' }, (next, agent) => () => {
        return meter.during(agent, next)
      })

      hooks.beforeStep.tap({ name: 'admit', stage: 'limit' }, agent => meter.beforeStep(agent))

      // For an engine without a queue, where input enters the history before its first step.
      if (Object.keys(limits.session).length > 0)
        hooks.input.tap({ name: 'hand-back', stage: 'verify' }, ({ content }) => {
          const spent = reached('session', limits.session, meter.used)
          return spent && { ...spent, text: '', usage: noUsage, returned: content }
        })

      // Inside `retry`, so that each attempt is charged to the model that it went to.
      hooks.model.tap({ name: 'charge', stage: 'outgoing' }, (next, agent) => async request => {
        const needsPrices = (limits.turn.cost ?? limits.session.cost) !== undefined
        if (needsPrices) await models?.price(request.model, request.signal)
        request.signal.throwIfAborted()
        const info = models?.get(request.model)
        if (needsPrices && info && !info.price) {
          const ending = priceUnknown(info.model)
          // Whoever makes a side request may have another model to turn to.
          if (request.purpose === 'step') meter.endAll(ending)
          throw new TaploopError(ending.error.code, ending.error.message)
        }

        const priced = info ?? { model: request.model ?? 'main' }
        const close = meter.openRequest(agent)
        return charged(next, request, priced, charge => {
          close(charge)
          // Of a plugin that answers requests itself, only the reply can tell.
          if (needsPrices && charge?.answered && charge.usage.cost === undefined)
            meter.endAll(priceUnknown(priced.model))
        })
      })

      hooks.event.tap('waits', event => {
        if (event.type === 'wait.started' || event.type === 'approval.requested')
          meter.waiting(event.id, true)
        if (event.type === 'wait.ended' || event.type === 'approval.resolved')
          meter.waiting(event.id, false)
      })

      if (repeats) guardAgainstLoops(hooks, repeats)
      offerUsage(context, meter)
    },
  }),
})
