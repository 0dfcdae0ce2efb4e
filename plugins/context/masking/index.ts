import { configurable, Models, setHistoryView, Tools } from 'taploop/kit'
import { records, setups } from './state.ts'
import { markCachePoints, maskRequest, releaseMasked } from './step.ts'
import { maskedHistory } from './view.ts'

/** Options of `masking`. */
export interface MaskingOptions {
  /** How many of the latest steps always stay whole. Default: 10, or 6 if the cache is very cheap to read. */
  readonly keepSteps?: number
}

/** Leaves old, bulky results and inputs out of requests when that lowers the bill. `Recall` has them. */
export const masking = configurable<MaskingOptions>({
  name: 'masking',
  properties: { keepSteps: { type: 'integer', minimum: 1 } },
  create: ({ keepSteps }) => ({
    uses: [Tools, Models],
    state: [records],
    apply(context) {
      const { hooks, agent, optional } = context
      setups.set(agent, { keepSteps, optional, hooks })
      setHistoryView(context, maskedHistory)
      hooks.beforeStep.tap({ name: 'release', stage: 'last' }, releaseMasked)
      // Only the final prompt says which model it is for, and whether that has `Recall`.
      hooks.request.tap({ name: 'mask', stage: 'verify' }, maskRequest)
      hooks.model.tap({ name: 'cache-points', stage: 'outgoing' }, markCachePoints)
    },
  }),
})
