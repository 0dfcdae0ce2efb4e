import { type ActiveAgent, messageOf, TaploopError } from 'taploop'
import {
  type AgentDefinition,
  Agents,
  addActions,
  addPromptSection,
  configurable,
  Models,
  noArguments,
  Permissions,
  Tasks,
  Tools,
  Workspace,
} from 'taploop/kit'
import { builtIn } from './built-in.ts'
import { Children } from './children.ts'
import { checkedCopy, Definitions, definitionProblem } from './definitions.ts'
import { repositoryState } from './repository.ts'
import { shapeSteps } from './steps.ts'
import { agentTool } from './tool.ts'

/** Options of `subagents`. */
export interface SubagentsOptions {
  /** More kinds of sub-agent. One with the name of a built-in kind takes its place. */
  readonly agents?: readonly AgentDefinition[]
  /** How many may run at once in a session. Default: 8. */
  readonly maxRunning?: number
  /** The most steps of one whose definition does not say. Default: 200. */
  readonly maxSteps?: number
}

/** Adds `Agent`: the main agent hands a task to a sub-agent, and gets only its answer. */
export const subagents = configurable<SubagentsOptions, readonly AgentDefinition[]>({
  name: 'subagents',
  properties: {
    agents: { type: 'array' },
    maxRunning: { type: 'integer', minimum: 1 },
    maxSteps: { type: 'integer', minimum: 1 },
  },
  create: ({ agents = [], maxRunning = 8, maxSteps = 200 }) => ({
    provides: [Agents],
    needs: [Tools, Permissions],
    uses: [Tasks, Models, Workspace],

    check() {
      const problem = agents.map(definitionProblem).find(Boolean)
      if (problem) throw new TaploopError('invalid_options', `In "subagents.agents": ${problem}`)
    },

    setup: () => [...builtIn, ...agents].map(checkedCopy),

    apply({ hooks, agent: main, provide, use, optional }, shared) {
      const tools = use(Tools)
      const definitions = new Definitions(shared)
      provide(Agents, definitions)

      const workspace = optional(Workspace)
      const repository = async (agent: ActiveAgent): Promise<string | undefined> => {
        try {
          return workspace && (await repositoryState(workspace, use(Permissions), agent))
        } catch (error) {
          agent.signal.throwIfAborted()
          const message = `The sub-agent starts without git's status: ${messageOf(error)}`
          agent.emit({ type: 'diagnostic', level: 'info', code: 'repository_unread', message })
          return undefined
        }
      }
      const children = new Children({ main, maxRunning, repository })
      const [models, tasks] = [optional(Models), optional(Tasks)]
      tools.register(agentTool({ main, definitions, children, tools, models, tasks, maxSteps }))

      addPromptSection(hooks, {
        name: 'subagents',
        // Ahead of the project's instructions, which have the last word.
        stage: 'recover',
        read: agent =>
          tools.specsFor(agent).some(({ name }) => name === 'Agent') ? definitions.catalogue : '',
      })
      shapeSteps(hooks)
      hooks.event.tap('progress', event => children.observe(event))
      addActions(hooks, add => {
        add({
          name: 'subagent.list',
          description: 'List the sub-agents.',
          access: 'read',
          schema: noArguments,
          run: () => children.list(),
        })
      })
    },
  }),
})
