import { type JsonObject, messageOf, type Plugin, TaploopError, textOutput } from 'taploop'
import { configurable, Permissions, partsOf, type ToolDefinition, Tools } from 'taploop/kit'
import { callDisplay, withDisplay } from './display.ts'
import { checkedInput, decodedInput } from './input.ts'
import { limitOutput, outputOf } from './output.ts'
import { guardParts } from './parts.ts'
import { Registry } from './registry.ts'

/** Options of `tools`. */
export interface ToolsOptions {
  /** The most text of one result that is stored and shown to the model. Default: 100,000. */
  readonly maxResultChars?: number
}

const callEvents = ['approval.requested', 'approval.updated', 'tool.started', 'tool.ended'] as const

/** Keeps a session's tools: offers them to the model, checks their input, schedules, runs them. */
export const tools = configurable<ToolsOptions>({
  name: 'tools',
  properties: { maxResultChars: { type: 'integer', minimum: 100 } },
  create: ({ maxResultChars = 100_000 }) => ({
    provides: [Tools],
    apply({ hooks, provide, has }) {
      const registry = new Registry(has(Permissions))
      provide(Tools, registry)

      hooks.request.tap({ name: 'offer', stage: 'first' }, (prompt, agent) => {
        registry.reportUnusedWrappers(agent)
        return { ...prompt, tools: registry.specsFor(agent) }
      })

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
        const input = tool.validate
          ? await asToolError(() => tool.validate?.(call.input) as JsonObject)
          : await checkedInput(tool, call.input, agent.signal)
        const prepared = await asToolError(() => tool.prepare?.(input, agent))
        return { ...call, input: prepared ?? input }
      })

      hooks.guard.tap({ name: 'parts', stage: 'enter' }, (call, agent) => {
        const parts = !call.partOf && partsOf(registry.get(call.name, agent), call)
        return parts ? guardParts(parts, agent) : undefined
      })

      // Outermost, so that a plugin which redacts sees each secret whole, never cut in two.
      hooks.tool.tap({ name: 'limit', stage: 'first' }, (next, agent) => async call => {
        const output = await registry.finalOutput(await next(call), call, agent)
        return limitOutput(outputOf(output), maxResultChars, agent)
      })

      hooks.tool.tap({ name: 'run', stage: 'provide' }, (_next, agent) => async call => {
        const { signal } = agent
        try {
          const tool = registry.demand(call.name, agent)
          const output = outputOf(await tool.run(call.input, { call, agent, signal }))
          return withDisplay(tool, call, output, agent)
        } catch (error) {
          signal.throwIfAborted()
          const tool = registry.named(call.name)
          const display = tool && callDisplay(tool, call)
          const failure = textOutput('error', messageOf(error))
          return display ? { ...failure, details: { display } } : failure
        }
      })

      hooks.emit.tap({ name: 'display', stage: 'first', types: callEvents }, event => {
        const tool = registry.named(event.call.name)
        const display = tool && callDisplay(tool, event.call)
        return display && { ...event, display }
      })
    },
  }),
})

/** A plugin that adds one tool to every session. */
export function toolPlugin<Input = JsonObject>(tool: ToolDefinition<Input>): Plugin {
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
