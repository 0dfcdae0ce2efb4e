import { type Agent, type Reply, TaploopError, type TurnResult } from 'taploop'
import { Commands, configurable } from 'taploop/kit'
import { Requirement, type RetryLimits } from './requirement.ts'
import { checkSchema } from './schema.ts'

/** Options of `structured-output`. */
export interface StructuredOutputOptions {
  /** How often the model may correct an answer. Default: 2. */
  readonly retries?: number
  /** How long checking one answer may take. Default: 1,000. */
  readonly timeoutMs?: number
}

/** The main agents' running turns. `start` is where one's messages begin, until its first step. */
const turns = new WeakMap<Agent, { start?: number; requirement?: Requirement }>()

/** Holds the final answer of a turn to the `schema` that its input was sent with. */
export const structuredOutput = configurable<StructuredOutputOptions>({
  name: 'structured-output',
  properties: {
    retries: { type: 'integer', minimum: 0 },
    timeoutMs: { type: 'integer', minimum: 1, maximum: 60_000 },
  },
  create: ({ retries = 2, timeoutMs = 1000 }) => ({
    uses: [Commands],
    apply({ hooks, optional }) {
      hooks.input.tap('check', ({ content, options: { schema } = {} }) => {
        if (schema === undefined) return
        if (optional(Commands)?.match(content))
          throw new TaploopError('invalid_input', 'A command takes no schema. Send it without.')
        checkSchema(schema)
      })
      // Innermost, so that every other wrapper sees the result that the client gets.
      hooks.turn.tap({ name: 'settle', stage: 'last' }, settle)
      hooks.beforeStep.tap({ name: 'ask', stage: 'observe' }, agent =>
        ask(agent, { retries, timeoutMs }),
      )
      hooks.restore.tap('ask-again', askAgain)
      // Last, since an answer is not final while another plugin has more for the model to do.
      hooks.stopping.tap({ name: 'retry', stage: 'last' }, retry)
    },
  }),
})

function settle(next: () => Promise<TurnResult>, agent: Agent): () => Promise<TurnResult> {
  return async () => {
    if (agent.parentId === undefined) turns.set(agent, { start: agent.messages.length })
    const result = await next()
    return turns.get(agent)?.requirement?.settle(result) ?? result
  }
}

function ask(agent: Agent, limits: RetryLimits): Promise<void> | undefined {
  const start = turns.get(agent)?.start
  if (start === undefined) return undefined
  const inputs = agent.messages.slice(start).filter(message => message.role === 'user')
  const schema = inputs.find(({ options }) => options?.schema)?.options?.schema
  turns.set(agent, { requirement: schema && new Requirement(schema, limits) })
  return askAgain(agent)
}

function askAgain(agent: Agent): Promise<void> | undefined {
  return turns.get(agent)?.requirement?.tell(agent)
}

function retry(reply: Reply, agent: Agent): Promise<boolean> | undefined {
  return turns.get(agent)?.requirement?.retry(reply, agent)
}
