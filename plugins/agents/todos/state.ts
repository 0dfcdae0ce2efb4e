import type { Agent } from 'taploop'
import { defineState, type Todo } from 'taploop/kit'

/** Each agent's own list. */
export const todoList = defineState<readonly Todo[]>({
  initial: [],
  reduce: (todos, entry) => (entry.type === 'todos.updated' ? entry.todos : todos),
})

/** Resolves once the list is stored and announced. */
export async function setList(agent: Agent, todos: readonly Todo[]): Promise<void> {
  await agent.append({ type: 'todos.updated', todos })
  agent.emit({ type: 'todos.updated', todos })
}
