import type { Agent, Entries } from 'taploop'
import type { Command } from 'taploop/kit'
import { appendNote, configurable, defineAction, isRewind, noArguments } from 'taploop/kit'
import { todoList } from './state.ts'
import { todoWrite } from './tool.ts'
import { checklist, records } from './wording.ts'

const list = defineAction({
  name: 'todos.list',
  description: 'Get the todo list.',
  access: 'read',
  schema: noArguments,
  run: (_args, agent) => todoList.of(agent),
})

const show: Command = {
  name: 'todos',
  description: 'Show the todo list.',
  access: 'read',
  noArguments: true,
  run: (_args, agent) => checklist(todoList.of(agent)),
}

/** Gives each agent a list of what it has to do: the tool `TodoWrite`, and `/todos`. */
export const todos = configurable<Record<never, never>>({
  name: 'todos',
  create: () => ({
    state: [todoList],
    tools: [todoWrite],
    commands: [show],
    actions: [list],
    apply({ hooks }) {
      // Read-only calls run side by side, but each update builds on the one before it.
      hooks.dispatch.tap('in-order', next => async calls => {
        if (calls.filter(({ name }) => name === todoWrite.name).length < 2) return next(calls)
        for (const call of calls) await next([call])
      })
      hooks.open.tap('announce', (_log, agent) => {
        if (todoList.of(agent).length > 0) announce(agent)
      })
      hooks.restore.tap('follow', follow)
    },
  }),
})

function announce(agent: Agent): void {
  agent.emit({ type: 'todos.updated', todos: todoList.of(agent) })
}

/** Clients learn of the list that a clear or a rewind leaves, and the model of one it has lost. */
async function follow(agent: Agent, splice: Entries['splice']): Promise<void> {
  if (isRewind(splice) || splice.reason === 'clear') return announce(agent)
  const todos = todoList.of(agent)
  if (todos.length > 0) await appendNote(agent, 'todos', `Your todo list:\n${records(todos)}`)
}
