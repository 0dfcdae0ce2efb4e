import { TaploopError, type ToolInputs } from 'taploop'
import type { AgentDefinition, PromptSection, Tool } from 'taploop/kit'
import {
  Agents,
  addPromptSection,
  configurable,
  defineAction,
  logReader,
  Models,
  noArguments,
  Permissions,
  Store,
  Tasks,
  Tools,
  Workspace,
} from 'taploop/kit'
import { builtIn } from './built-in.ts'
import { Children, followed } from './children.ts'
import { checkedCopy, Definitions, definitionProblem } from './definitions.ts'
import { deliver, hearsMore, remind } from './inbox.ts'
import { records } from './records.ts'
import { addOwnEffort, addOwnPrompt, addRepository, limitSteps } from './steps.ts'
import { agentTool, sessions } from './tool.ts'

/** Options of `subagents`. */
export interface SubagentsOptions {
  /** More kinds of sub-agent. One with the name of a built-in kind takes its place. */
  readonly agents?: readonly AgentDefinition[]
  /** How many sub-agents may run at once in a session. Default: 8. */
  readonly maxRunning?: number
  /** The most steps that a sub-agent may take, unless its definition sets a limit. Default: 200. */
  readonly maxSteps?: number
  /** How many messages two agents may exchange until the user speaks again. Default: 100. */
  readonly maxMessages?: number
}

const list = defineAction({
  name: 'subagent.list',
  description: 'List the sub-agents.',
  access: 'read',
  schema: noArguments,
  run: (_args, agent) => sessions.of(agent).children.list(),
})

const catalogue: PromptSection = {
  name: 'subagents',
  // Ahead of the project's instructions, which have the last word.
  stage: 'recover',
  read(agent) {
    const { definitions, services } = sessions.of(agent)
    const specs = services.use(Tools).specsFor(agent)
    return specs.some(({ name }) => name === 'Agent') ? definitions.catalogue : ''
  },
}

/** Adds `Agent`: the main agent hands a task to a sub-agent, gets only its answer, and can resume it. */
export const subagents = configurable<
  SubagentsOptions,
  { kinds: AgentDefinition[]; tool: Tool<ToolInputs['Agent']> }
>({
  name: 'subagents',
  properties: {
    agents: { type: 'array' },
    maxRunning: { type: 'integer', minimum: 1 },
    maxSteps: { type: 'integer', minimum: 1 },
    maxMessages: { type: 'integer', minimum: 1 },
  },
  create: ({ agents = [], maxRunning = 8, maxSteps = 200, maxMessages = 100 }) => ({
    provides: [Agents],
    needs: [Tools, Permissions],
    uses: [Tasks, Models, Workspace, Store],
    state: [records],
    actions: [list],

    check() {
      const problem = agents.map(definitionProblem).find(Boolean)
      if (problem) throw new TaploopError('invalid_options', `In "subagents.agents": ${problem}`)
    },

    setup: ({ has }) => ({
      kinds: [...builtIn, ...agents].map(checkedCopy),
      tool: agentTool(maxSteps, has(Tasks)),
    }),

    apply(context, { kinds, tool }) {
      const { hooks, agent, provide, use, optional } = context
      const children = new Children(agent, { maxRunning, maxMessages })
      const definitions = new Definitions(kinds, children)
      const readLog = logReader(context)
      sessions.set(agent, { definitions, children, services: { use, optional }, readLog })
      provide(Agents, definitions)
      use(Tools).register(tool)

      addPromptSection(hooks, catalogue)
      hooks.beforeStep.tap('messages', deliver)
      hooks.beforeStep.tap({ name: 'limit', stage: 'last' }, limitSteps)
      hooks.request.tap({ name: 'own-prompt', stage: 'prepare' }, addOwnPrompt)
      hooks.model.tap('own-effort', addOwnEffort)
      // Last, so that sub-agents of one kind share all of the prompt before it.
      hooks.request.tap({ name: 'repository', stage: 'last' }, addRepository)
      // Last, so that no message comes between this look and the end of the turn.
      hooks.stopping.tap({ name: 'messages', stage: 'last' }, hearsMore)
      hooks.restore.tap('messages', remind)
      hooks.event.tap({ name: 'progress', types: followed }, event => children.observe(event))
    },
  }),
})
