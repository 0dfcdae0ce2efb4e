import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import {
  type ActiveAgent,
  abortable,
  type ModelRequest,
  noUsage,
  type Plugin,
  TaploopError,
} from 'taploop'
import {
  type Charge,
  inOrder,
  Models,
  type ModelsService,
  type Price,
  promptTokens,
} from 'taploop/kit'
import { costOf, type PricedModel, withCharge } from 'taploop/kit/models'
import { type Ledger, usageOf } from './ledger.ts'
import { limitSpent, limitsReached, type SpendingLimits } from './limits.ts'

/** The output that is reserved for a request which names no limit on it. */
const longReplyTokens = 32_000
const recheckMs = 100

/**
 * Counts each of a tenant's requests, and holds them to its limits on spending. It goes ahead of
 * other plugins in an engine's list, so that no tap of the same stage answers before it.
 */
export function spending(tenant: string, ledger: Ledger, limitsNow: () => SpendingLimits): Plugin {
  const queue = randomUUID()
  /** What each model without a price said that its last reply cost. A plugin may price its own. */
  const lastCosts = new Map<string, number | undefined>()

  function isLimited(): boolean {
    const { costPerDay, costPerMonth } = limitsNow()
    return (costPerDay ?? costPerMonth) !== undefined
  }

  /** The model that a request goes to. Under a limit, it throws if the cost could not be told. */
  async function modelFor(request: ModelRequest, models?: ModelsService): Promise<PricedModel> {
    if (isLimited()) await models?.price(request.model, request.signal)
    request.signal.throwIfAborted()
    const info = models?.get(request.model)
    const model = info?.model ?? request.model ?? 'main'
    const hasNoPrice = info
      ? !info.price
      : lastCosts.has(model) && lastCosts.get(model) === undefined
    if (hasNoPrice && isLimited())
      throw new TaploopError(
        'price_unknown',
        `You have a spending limit, but the price of "${model}" is not known. Choose another model, or ask the operator to set its price.`,
      )
    return { model, price: info?.price }
  }

  /**
   * Resolves once `cost` is reserved, or ends the turn. While the running requests could use up
   * what is left, it waits to see whether they do.
   */
  async function admit(id: string, cost: () => number, signal: AbortSignal, agent: ActiveAgent) {
    for (; ; await sleep(recheckMs * (0.5 + Math.random()), undefined, { signal })) {
      signal.throwIfAborted()
      const balance = await ledger.reserve(tenant, id, cost())
      const limits = limitsNow()
      const [spent] = limitsReached(limits, balance)
      if (spent && !signal.aborted) agent.end(limitSpent(spent, limits[spent]))
      agent.signal.throwIfAborted()
      if (limitsReached(limits, balance, balance.reserved).length === 0) return
      ledger.release(tenant, id)
    }
  }

  return {
    name: 'tenant-spending',
    uses: [Models],
    apply({ hooks, optional }) {
      const models = optional(Models)
      let charges = 0
      function add(charge: Charge, { price }: PricedModel): void {
        if (!price && charge.answered && !models?.get())
          lastCosts.set(charge.model, charge.usage.cost)
        ledger.add(tenant, usageOf(charge))
      }

      // Inside `retry`, so that each attempt is admitted, and outside `budget`, which would take a
      // turn that ends here for an interrupted request.
      hooks.model.tap({ name: 'admit', stage: 'default' }, (next, agent) => async request => {
        const { signal } = request
        const model = await modelFor(request, models)
        const id = isLimited() ? randomUUID() : undefined
        try {
          if (id) {
            const cost = (): number =>
              model.price
                ? mostCost(request, model.price)
                : (lastCosts.get(model.model) ?? Number.POSITIVE_INFINITY)
            // In order, and only the first of those that wait asks the ledger.
            await abortable(
              inOrder(queue, () => admit(id, cost, signal, agent)),
              signal,
            )
          }
          const before = charges
          return await withCharge(next, request, model, charge => {
            // A plugin has answered before the request came to the tap below.
            if (charges === before && charge?.answered) add(charge, model)
          })
        } finally {
          if (id) ledger.release(tenant, id)
        }
      })

      // Inside all that may yet refuse a request, or send it to another model.
      hooks.model.tap({ name: 'charge', stage: 'provide' }, next => async request => {
        const model = await modelFor(request, models)
        charges++
        return withCharge(next, request, model, charge => charge && add(charge, model))
      })
    },
  }
}

/** With none of the prompt in the cache, and a long reply. */
function mostCost(request: ModelRequest, price: Price): number {
  const tokens = promptTokens(request)
  const output = { ...noUsage, outputTokens: request.maxOutputTokens ?? longReplyTokens }
  return Math.max(
    costOf({ ...output, inputTokens: tokens }, price),
    costOf({ ...output, cacheWriteTokens: tokens }, price),
  )
}
