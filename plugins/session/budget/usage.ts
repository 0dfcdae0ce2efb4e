import type { Prompt, SessionContext } from 'taploop'
import {
  addActions,
  Commands,
  Models,
  noArguments,
  promptTokens,
  type UsageReport,
} from 'taploop/kit'
import type { Meter } from './meter.ts'
import { describe } from './report.ts'

/** Adds the action `usage.get` and the command `/usage`. */
export function offerUsage(context: SessionContext, meter: Meter): void {
  const { hooks, agent: main, optional } = context
  const models = optional(Models)
  let fixed: Pick<Prompt, 'system' | 'tools'> = { system: [], tools: [] }

  hooks.request.tap({ name: 'measure', stage: 'last' }, ({ system, tools }, agent) => {
    if (agent.id === main.id) fixed = { system, tools }
  })

  async function report(signal: AbortSignal): Promise<UsageReport> {
    const window = models?.get() && (await models.contextWindow(undefined, signal))
    const tokens = promptTokens({ ...fixed, messages: main.messages })
    const { used: total, ledger, limits } = meter
    return structuredClone({ total, models: ledger.models, limits, context: { tokens, window } })
  }

  addActions(hooks, add =>
    add({
      name: 'usage.get',
      description: 'Get what this session has used, and its limits.',
      access: 'read',
      schema: noArguments,
      run: () => report(context.signal),
    }),
  )
  optional(Commands)?.register({
    name: 'usage',
    description: 'Show what this session has used.',
    access: 'read',
    noArguments: true,
    run: async (_args, agent) => describe(await report(agent.signal)),
  })
}
