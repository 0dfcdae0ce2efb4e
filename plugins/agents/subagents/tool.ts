import type { JsonObject, ToolInputs } from 'taploop'
import type { Tool } from 'taploop/kit'
import { defineSessionValue, head, Models, Tasks, Tools } from 'taploop/kit'
import { defaultType } from './built-in.ts'
import type { Children, Lookup } from './children.ts'
import type { Definitions } from './definitions.ts'
import { preparedTraits } from './hooks.ts'
import { modelFor, traitsOf } from './traits.ts'

/** One session's sub-agents: their kinds, and those at work. */
export const sessions = defineSessionValue<{
  readonly definitions: Definitions
  readonly children: Children
  readonly services: Lookup
}>()

const schemaWith = (more: JsonObject): JsonObject => ({
  type: 'object',
  properties: {
    description: { type: 'string', minLength: 1, description: 'A few words, for the user' },
    prompt: { type: 'string', minLength: 1 },
    subagent_type: { type: 'string' },
    model: { type: 'string', description: '"quick" for simple work' },
    isolation: { enum: ['worktree'] },
    ...more,
  },
  required: ['description', 'prompt'],
  additionalProperties: false,
})

const about =
  'Hands a large, separate task to a sub-agent, and returns only its answer, which the user does not see. ' +
  'It knows nothing of this conversation, so put all it needs in prompt. ' +
  'Read-only or isolated ones called together run side by side.'

/** The `Agent` tool. It names no kind, so that the tool list holds still as kinds come and go. */
export function agentTool(maxSteps: number, hasTasks: boolean): Tool<ToolInputs['Agent']> {
  return {
    name: 'Agent',
    description: about,
    inputSchema: schemaWith(hasTasks ? { run_in_background: { type: 'boolean' } } : {}),
    mainOnly: true,

    concurrent({ subagent_type = defaultType, run_in_background, isolation }, agent) {
      const kind = sessions.of(agent).definitions.find(String(subagent_type))
      return run_in_background === true || Boolean(kind?.readOnly || kind?.isolation || isolation)
    },

    prepare(input, agent) {
      if (input.prompt.trim() === '') throw new Error('The prompt is empty. Say what to do.')
      // Rules then see the kind that will run, also if the call names none.
      const { name } = sessions.of(agent).definitions.get(input.subagent_type || defaultType)
      return { ...input, subagent_type: name }
    },

    // Each call of the sub-agent passes the gate by itself.
    operations: () => [],

    async run(
      { description, prompt, subagent_type = defaultType, model, isolation, run_in_background },
      context,
    ) {
      const { main } = context.agent
      const { definitions, children, services } = sessions.of(main)
      const listed = definitions.get(subagent_type)
      const definition = listed.readPrompt
        ? { ...listed, prompt: await listed.readPrompt() }
        : listed
      const asked = {
        description: head(description.replace(/\s+/g, ' ').trim(), 200),
        agentType: definition.name,
        prompt,
        traits: {
          ...traitsOf(definition, services.use(Tools), main),
          isolation: isolation ?? definition.isolation,
          model: modelFor(model || definition.model, services.optional(Models), main),
        },
        maxSteps: definition.maxSteps ?? maxSteps,
      }
      const start = { ...context, key: context.call.id, description: asked.description }
      const { hooks } = definitions
      const traits = await preparedTraits(hooks, asked.traits, start)
      const job = { ...asked, traits, hooks }
      const tasks = run_in_background && services.optional(Tasks)
      return tasks ? children.background(job, context, tasks) : children.foreground(job, context)
    },
  }
}
