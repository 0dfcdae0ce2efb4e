import type { Agent, Prompt } from 'taploop'
import type { Command, ModelsService, ToolRegistry, UsageReport } from 'taploop/kit'
import {
  defineAction,
  defineSessionValue,
  noArguments,
  promptTokens,
  sentMessages,
} from 'taploop/kit'
import { ledger } from './ledger.ts'
import type { Meter } from './meter.ts'
import { describe } from './report.ts'

/** One session's budget. */
export interface Budget {
  readonly meter: Meter
  /** Aborted at the session's close, for an action that asks a server. */
  readonly signal: AbortSignal
  readonly models: ModelsService | undefined
  readonly tools: ToolRegistry | undefined
  /** What the main agent's last request had besides its messages. */
  fixed?: Pick<Prompt, 'system' | 'tools'>
}

/** Each session's budget. */
export const budgets = defineSessionValue<Budget>()

/** Notes what the main agent's requests repeat, for the size of its context. */
export function measure({ system, tools }: Prompt, agent: Agent): void {
  if (agent.parentId === undefined) budgets.of(agent).fixed = { system, tools }
}

/** The action `usage.get`. */
export const usageAction = defineAction({
  name: 'usage.get',
  description: 'Get what this session has used, and its limits.',
  access: 'read',
  schema: noArguments,
  run: (_args, agent) => report(agent, budgets.of(agent).signal),
})

/** The command `/usage`. */
export const usageCommand: Command = {
  name: 'usage',
  description: 'Show what this session has used.',
  access: 'read',
  noArguments: true,
  run: async (_args, agent) => describe(await report(agent, agent.signal)),
}

async function report(main: Agent, signal: AbortSignal): Promise<UsageReport> {
  const { meter, models, fixed } = budgets.of(main)
  const window = models?.get() && (await models.contextWindow(undefined, signal))
  const tokens = promptTokens({ system: [], tools: [], ...fixed, messages: sentMessages(main) })
  const used = [...ledger.of(main).byModel].map(([model, { steps, usage, ...flags }]) => {
    return { model, steps, ...usage, ...flags }
  })
  const { used: total, limits } = meter
  return structuredClone({ total, models: used, limits, context: { tokens, window } })
}
