import type { JsonObject, Output, ToolInputs } from 'taploop'
import type { LogReader, Tool, ToolContext } from 'taploop/kit'
import { defineSessionValue, head, Models, redact, Tasks, Tools } from 'taploop/kit'
import { defaultType } from './built-in.ts'
import type { Children } from './children.ts'
import type { Definitions } from './definitions.ts'
import { pastOf } from './history.ts'
import { preparedTraits } from './hooks.ts'
import { findMember, freeName, type Member } from './records.ts'
import type { Job, Lookup } from './run.ts'
import { modelFor, traitsOf } from './traits.ts'

/** One session's sub-agents: their kinds, and those at work. */
export const sessions = defineSessionValue<{
  readonly definitions: Definitions
  readonly children: Children
  readonly services: Lookup
  readonly readLog: LogReader
}>()

type Input = ToolInputs['Agent']

const schemaWith = (more: JsonObject): JsonObject => ({
  type: 'object',
  properties: {
    description: { type: 'string', minLength: 1, description: 'A few words, for the user' },
    prompt: { type: 'string', minLength: 1 },
    resume: {
      type: 'string',
      description: "An earlier one's description: it gets prompt and goes on",
    },
    subagent_type: { type: 'string' },
    model: { type: 'string', description: '"quick" for simple work' },
    isolation: { enum: ['worktree'] },
    ...more,
  },
  required: ['description', 'prompt'],
  additionalProperties: false,
})

const about =
  'Hands a large, separate task to a sub-agent. Only its answer returns, unseen by the user. ' +
  'It knows nothing of this conversation, so put all it needs in prompt. ' +
  'Read-only or isolated ones called together run side by side.'

/** The `Agent` tool. It names no kind, so that the tool list holds still as kinds come and go. */
export function agentTool(maxSteps: number, hasTasks: boolean): Tool<Input> {
  return {
    name: 'Agent',
    description: about,
    inputSchema: schemaWith(hasTasks ? { run_in_background: { type: 'boolean' } } : {}),
    mainOnly: true,

    concurrent(given, agent) {
      const { definitions, children } = sessions.of(agent)
      const earlier = given.resume ? findMember(String(given.resume), children.members) : undefined
      const { subagent_type, run_in_background, isolation } = { ...given, ...earlier?.settings }
      const kind = definitions.find(String(subagent_type || defaultType))
      return run_in_background === true || Boolean(kind?.readOnly || kind?.isolation || isolation)
    },

    // Rules then see the kind that will run, also if the call names none.
    prepare(input, agent) {
      if (input.prompt.trim() === '') throw new Error('The prompt is empty. Say what to do.')
      const { definitions, children } = sessions.of(agent)
      const earlier = input.resume ? children.get(input.resume) : undefined
      const kind = input.subagent_type || earlier?.settings.subagent_type || defaultType
      const named = { ...input, subagent_type: definitions.get(String(kind)).name }
      return earlier ? continuing(earlier, named) : named
    },

    // Each call of the sub-agent passes the gate by itself.
    operations: () => [],

    run(input, context) {
      const { main } = context.agent
      const { children, services } = sessions.of(main)
      const tasks = input.run_in_background ? services.optional(Tasks) : undefined
      const start = (member: Member): Promise<Output> =>
        children.run(member, context, tasks, () => jobOf(member, input, context, maxSteps))
      if (input.resume) return children.resume(input.resume, input.prompt, context, start)
      // Before it becomes a name, in which no redactor would know a secret again.
      const description = head(redact(main, input.description).replace(/\s+/g, ' ').trim(), 200)
      const name = freeName(description, children.members)
      const settings = settingsIn(input)
      return start({ name, key: context.call.id, description, settings, agentIds: [], taskIds: [] })
    },
  }
}

function settingsIn(input: Input): JsonObject {
  const { description, prompt, resume, run_in_background, ...settings } = input
  return settings
}

/** The input for one that goes on, with the settings that it has. The call may not change them. */
function continuing({ name, settings }: Member, input: Input): Input {
  for (const [key, value] of Object.entries(settingsIn(input)))
    if (value && value !== settings[key])
      throw new Error(`${name} keeps the ${key} that it started with. Leave ${key} out.`)
  return { ...input, ...settings, resume: name }
}

async function jobOf(
  member: Member,
  { prompt, subagent_type = defaultType, model, isolation }: Input,
  context: ToolContext,
  maxSteps: number,
): Promise<Job> {
  const { main } = context.agent
  const { definitions, services, readLog } = sessions.of(main)
  const past = member.agentIds.length > 0 ? pastOf(member, await readLog()) : undefined
  const listed = definitions.get(subagent_type)
  const definition = listed.readPrompt ? { ...listed, prompt: await listed.readPrompt() } : listed
  const asked = {
    ...traitsOf(definition, services.use(Tools), main),
    isolation: isolation ?? definition.isolation,
    model: modelFor(model || definition.model, services.optional(Models), main),
    agentName: member.name,
    formerIds: member.agentIds,
  }
  const start = { ...context, key: member.key, description: member.description }
  const { hooks } = definitions
  const traits = await preparedTraits(hooks, asked, start)
  const steps = definition.maxSteps ?? maxSteps
  return { agentType: definition.name, prompt, traits, maxSteps: steps, hooks, services, past }
}
