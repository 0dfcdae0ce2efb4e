import { type JsonObject, textOutput } from 'taploop'
import { agentNameOf, type Tool } from 'taploop/kit'
import { deadlocked } from './message-tools.ts'
import {
  claimed,
  created,
  heldBy,
  maxTasks,
  type NewTask,
  nextFor,
  type Update,
  updated,
} from './tasks.ts'
import { teams } from './team.ts'
import { briefOf, columns, overview, rowsOf } from './wording.ts'

const id = { type: 'string', minLength: 1, maxLength: 60 }
const text = { type: 'string', maxLength: 10_000 }
const blocked_by = {
  type: 'array',
  items: id,
  maxItems: 100,
  description: 'Ids of tasks that must be completed first',
}

const object = (properties: JsonObject, ...required: string[]): JsonObject => ({
  type: 'object',
  properties,
  required,
  additionalProperties: false,
})

// They touch only the session's own list, and so need no permission.
const operations = (): [] => []

export const taskCreate: Tool<{ readonly tasks: readonly NewTask[] }> = {
  name: 'TaskCreate',
  description:
    'Adds tasks to the list that all agents share. To have a team work through it, start sub-agents in the background and tell them to use TaskClaim until none is left.',
  inputSchema: object(
    {
      tasks: {
        type: 'array',
        minItems: 1,
        maxItems: maxTasks,
        items: object(
          {
            id: { ...id, description: 'A short name of your choice' },
            subject: { type: 'string', maxLength: 200 },
            description: { ...text, description: 'All that its owner needs to know' },
            blocked_by,
          },
          'id',
          'subject',
        ),
      },
    },
    'tasks',
  ),
  display: { kind: 'think', subject: ({ tasks }) => tasks.map(task => task.id).join(', ') },
  operations,
  async run(input, { agent }) {
    const team = teams.of(agent)
    const tasks = created(team.tasks, input.tasks, agentNameOf(agent))
    await team.save(tasks, agent)
    return `Added: ${tasks.map(task => task.id).join(', ')}.`
  },
}

export const taskClaim: Tool<{ readonly id?: string }> = {
  name: 'TaskClaim',
  description:
    'Makes a shared task yours alone, and returns it. Claim before you work, one at a time. With no id, it takes the next, and waits if that depends on work under way.',
  inputSchema: object({ id: { ...id, minLength: 0 } }),
  display: { kind: 'think', subject: input => input.id || 'the next' },
  operations,
  async run(input, { agent }) {
    const team = teams.of(agent)
    const next = () => (input.id ? { id: input.id } : nextFor(team.tasks, team.actor(agent)))
    for (let found = next(); found; found = next()) {
      if (found !== 'later') {
        const list = team.tasks
        const task = claimed(list, found.id, team.actor(agent))
        if (task !== heldBy(list, agentNameOf(agent))) await team.save([task], agent)
        return briefOf(list, task)
      }
      if (team.hasNews(agent) || team.isClosed)
        return 'No task is free yet. Read what has come for you, and then claim again.'
      if ((await team.wait(agent, () => next() !== 'later')) === 'deadlock')
        return deadlocked(agent)
    }
    return 'No task is left for you.'
  },
}

export const taskUpdate: Tool<Update> = {
  name: 'TaskUpdate',
  description:
    'Completes the shared task that you hold, or gives it back as pending. The main agent may also free a task whose owner has ended, reopen one, or cancel one.',
  inputSchema: object(
    {
      id,
      status: { enum: ['completed', 'pending', 'cancelled'] },
      result: { ...text, description: 'What those who build on it must know' },
      blocked_by,
    },
    'id',
    'status',
  ),
  display: { kind: 'think', subject: input => `${input.id} is ${input.status}` },
  operations,
  async run(input, { agent }) {
    const team = teams.of(agent)
    // Models fill in a field that they have no use for.
    const isFiller = input.status !== 'pending' && input.blocked_by?.length === 0
    const update = isFiller ? { ...input, blocked_by: undefined } : input
    const task = updated(team.tasks, update, team.actor(agent))
    await team.save([task], agent)
    return `"${task.id}" is ${task.status}.`
  },
}

export const taskListTool: Tool = {
  name: 'TaskList',
  description: 'Lists the agents by name, and the shared tasks with who has each.',
  inputSchema: object({}),
  readOnly: true,
  display: {
    kind: 'think',
    result: ({ details }) =>
      details?.rows ? { type: 'table', columns, rows: details.rows as string[][] } : undefined,
  },
  operations,
  run(_input, { agent }) {
    const { tasks, messages } = teams.of(agent)
    const text = `You are ${agentNameOf(agent)}.\n${overview(tasks, messages.agents())}`
    return {
      ...textOutput('ok', text),
      ...(tasks.length > 0 && { details: { rows: rowsOf(tasks) } }),
    }
  },
}
