import type { Agent, JsonObject } from 'taploop'
import {
  head,
  type ModelsService,
  type TasksService,
  type Tool,
  type ToolRegistry,
} from 'taploop/kit'
import { defaultType } from './built-in.ts'
import type { Children } from './children.ts'
import type { Definitions } from './definitions.ts'
import { modelFor, traitsOf } from './traits.ts'

interface AgentInput {
  readonly description: string
  readonly prompt: string
  readonly subagent_type?: string
  readonly model?: string
  readonly run_in_background?: boolean
}

/** What `Agent` is built from, for one session. */
export interface AgentSetup {
  readonly main: Agent
  readonly definitions: Definitions
  readonly children: Children
  readonly tools: ToolRegistry
  readonly models: ModelsService | undefined
  readonly tasks: TasksService | undefined
  readonly maxSteps: number
}

const schemaWith = (more: JsonObject): JsonObject => ({
  type: 'object',
  properties: {
    description: { type: 'string', minLength: 1, description: 'A few words, for the user' },
    prompt: { type: 'string', minLength: 1 },
    subagent_type: { type: 'string' },
    model: { type: 'string', description: '"quick" for simple work' },
    ...more,
  },
  required: ['description', 'prompt'],
  additionalProperties: false,
})

const about =
  'Hands a large, separate task to a sub-agent, and returns only its answer, which the user does not see. ' +
  'It knows nothing of this conversation, so put all it needs in prompt. ' +
  'Read-only ones called together run side by side.'
const foregroundOnly = schemaWith({})
const withBackground = schemaWith({ run_in_background: { type: 'boolean' } })

/** The `Agent` tool. It names no kind, so that the tool list holds still as kinds come and go. */
export function agentTool(setup: AgentSetup): Tool<AgentInput> {
  const { main, definitions, children, tools, models, tasks, maxSteps } = setup
  return {
    name: 'Agent',
    description: about,
    inputSchema: tasks ? withBackground : foregroundOnly,
    mainOnly: true,

    concurrent: ({ subagent_type = defaultType, run_in_background }) =>
      run_in_background === true || definitions.find(String(subagent_type))?.readOnly === true,

    prepare(input) {
      if (input.prompt.trim() === '') throw new Error('The prompt is empty. Say what to do.')
      // Rules then see the kind that will run, also if the call names none.
      return {
        ...input,
        subagent_type: definitions.get(input.subagent_type || defaultType).name,
      }
    },

    // Each call of the sub-agent passes the gate by itself.
    operations: () => [],

    run({ description, prompt, subagent_type = defaultType, model, run_in_background }, context) {
      const definition = definitions.get(subagent_type)
      const job = {
        description: head(description.replace(/\s+/g, ' ').trim(), 200),
        agentType: definition.name,
        prompt,
        traits: {
          ...traitsOf(definition, tools, main),
          model: modelFor(model || definition.model, models, main),
        },
        maxSteps: definition.maxSteps ?? maxSteps,
      }
      return run_in_background && tasks
        ? children.background(job, context, tasks)
        : children.foreground(job, context)
    },
  }
}
