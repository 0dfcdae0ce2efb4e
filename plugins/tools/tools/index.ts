import { messageOf, type Output, type Plugin, TaploopError, textOutput } from 'taploop'
import { configurable, Permissions, type Tool, Tools } from 'taploop/kit'
import { checkedInput, decodedInput } from './input.ts'
import { limitOutput } from './output.ts'
import { Registry } from './registry.ts'

/** Options of `tools`. */
export interface ToolsOptions {
  /** The most text of one result that is stored and shown to the model. Default: 100,000. */
  readonly maxResultChars?: number
}

/** Keeps a session's tools: offers them to the model, checks their input, schedules, runs them. */
export const tools = configurable<ToolsOptions>({
  name: 'tools',
  properties: { maxResultChars: { type: 'integer', minimum: 100 } },
  create: ({ maxResultChars = 100_000 }) => ({
    provides: [Tools],
    apply({ hooks, provide, has }) {
      const registry = new Registry(has(Permissions))
      provide(Tools, registry)

      hooks.request.tap({ name: 'offer', stage: 'first' }, (prompt, agent) => ({
        ...prompt,
        tools: registry.specsFor(agent),
      }))

      hooks.dispatch.tap({ name: 'schedule', stage: 'provide' }, (next, agent) => async calls => {
        const together = calls.every(({ name, input }) => {
          const tool = registry.get(name, agent)
          return tool?.readOnly || tool?.concurrent?.(input, agent)
        })
        if (!together) return next(calls)
        await Promise.all(calls.map(call => next([call])))
      })

      hooks.prepareCall.tap({ name: 'decode', stage: 'first' }, (call, agent) => ({
        ...call,
        input: decodedInput(registry.demand(call.name, agent), call.input),
      }))

      // After any stage that a tap can name, so that what other plugins rewrote is checked too.
      hooks.prepareCall.tap({ name: 'validate', stage: 'verify' }, async (call, agent) => {
        const tool = registry.demand(call.name, agent)
        const input = checkedInput(tool, call.input)
        const prepared = await asToolError(() => tool.prepare?.(input, agent))
        return { ...call, input: prepared ?? input }
      })

      // Outermost, so that a plugin which redacts sees each secret whole, never cut in two.
      hooks.tool.tap({ name: 'limit', stage: 'first' }, (next, agent) => async call => {
        const output = await registry.finalOutput(await next(call), call, agent)
        return limitOutput(outputOf(output), maxResultChars)
      })

      hooks.tool.tap({ name: 'run', stage: 'provide' }, (_next, agent) => async call => {
        const { signal } = agent
        try {
          const tool = registry.demand(call.name, agent)
          return outputOf(await tool.run(call.input, { call, agent, signal }))
        } catch (error) {
          signal.throwIfAborted()
          return textOutput('error', messageOf(error))
        }
      })
    },
  }),
})

/** A plugin that adds one tool to every session. */
export function toolPlugin<Input = Parameters<Tool['run']>[0]>(tool: Tool<Input>): Plugin {
  return {
    name: `tool-${tool.name}`,
    needs: tool.readOnly ? [Tools] : [Tools, Permissions],
    apply: ({ use }) => void use(Tools).register(tool),
  }
}

async function asToolError<Value>(work: () => Value): Promise<Awaited<Value>> {
  try {
    return await work()
  } catch (cause) {
    throw new TaploopError('invalid_input', messageOf(cause), { cause })
  }
}

/** Plain JavaScript tools return all sorts; a side effect that happened must not read as failed. */
function outputOf(returned: string | Output | undefined): Output {
  if (typeof returned === 'string') return textOutput('ok', returned)
  if (returned?.status && Array.isArray(returned.content)) return returned
  const failed = /^(error|denied|cancelled|unknown)$/.test(String(returned?.status))
  const text = typeof returned?.content === 'string' ? returned.content : JSON.stringify(returned)
  return textOutput(failed && returned ? returned.status : 'ok', text ?? '')
}
