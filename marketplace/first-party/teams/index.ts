import { type Agent, type Entries, type Output, TaploopError } from 'taploop'
import type { Command, NoArguments } from 'taploop/kit'
import {
  Agents,
  agentNameOf,
  appendNote,
  configurable,
  defineAction,
  escapeNoteTags,
  noArguments,
  Permissions,
  Tasks,
  Tools,
  Ui,
} from 'taploop/kit'
import { sendMessage, wait } from './message-tools.ts'
import { taskClaim, taskCreate, taskListTool, taskUpdate } from './task-tools.ts'
import { heldBy, isOpen, type TaskList, taskList } from './tasks.ts'
import { Team, teams } from './team.ts'
import { briefOf, overview } from './wording.ts'

declare module 'taploop' {
  interface Actions {
    'team.tasks': { args: NoArguments; result: TaskList }
  }
}

const list = defineAction({
  name: 'team.tasks',
  description: 'Get the shared task list.',
  access: 'read',
  schema: noArguments,
  run: (_args, agent) => teams.of(agent).tasks,
})

const show: Command = {
  name: 'team',
  description: 'Show the agents and their shared tasks.',
  access: 'read',
  noArguments: true,
  run: (_args, agent) => overview(teams.of(agent).tasks, teams.of(agent).messages.agents()),
}

/** Lets agents message each other and share a task list, and stops those that only wait. */
export default configurable<Record<never, never>, ReturnType<typeof sendMessage>>({
  name: 'teams',
  create: () => ({
    needs: [Agents, Tools, Permissions],
    uses: [Ui],
    state: [taskList],
    tools: [taskCreate, taskClaim, taskUpdate, taskListTool, wait],
    commands: [show],
    actions: [list],
    setup: ({ has }) => sendMessage(has(Tasks)),
    apply({ hooks, agent: main, signal, use, optional }, send) {
      const { messages, hooks: agentHooks } = use(Agents)
      if (!messages) {
        const message = '"teams" needs sub-agents that take messages, as those of subagents() do.'
        throw new TaploopError('missing_service', message)
      }
      const team = teams.set(main, new Team(main, signal, messages, optional(Ui)))
      use(Tools).register(send)

      hooks.open.tap('status', () => team.showStatus())
      // First, so that nothing which comes while the step gathers its news is missed.
      hooks.beforeStep.tap({ name: 'news', stage: 'first' }, agent => {
        if (!agent.parentId) team.stepping()
      })
      hooks.event.tap('review', event => team.observe(event))
      hooks.interrupt.tap('hold', () => team.hold())
      hooks.restore.tap('held-task', remind)
      agentHooks?.afterEnd.tap('held-task', withHeldTask)
      signal.addEventListener('abort', () => team.close())
    },
  }),
})

/** After a summary or a resume, an agent is told its task again, and the main one of the list. */
async function remind(agent: Agent, { reason }: Entries['splice']): Promise<void> {
  const team = teams.of(agent)
  team.review()
  if (reason !== 'compaction' && reason !== 'resume') return
  const held = heldBy(team.tasks, agentNameOf(agent))
  const hasList = !agent.parentId && team.tasks.some(isOpen)
  const text = held ? briefOf(team.tasks, held) : hasList && 'TaskList has open tasks.'
  const lead = 'From the shared task list, which agents write and not the user:'
  if (text) await appendNote(agent, 'teams', `${lead}\n${escapeNoteTags(text)}`)
}

/** A claim outlasts its owner's turn, so that nobody starts over on work that is half done. */
function withHeldTask(output: Output, agent: Agent): Output | undefined {
  const name = agentNameOf(agent)
  const held = heldBy(teams.of(agent).tasks, name)
  const text = `[${name} still holds the task "${held?.id}". Resume it, or settle that with TaskUpdate.]`
  return held && { ...output, content: [...output.content, { type: 'text', text }] }
}
