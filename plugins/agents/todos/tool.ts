import type { ToolInputs } from 'taploop'
import { objectSchema, type Tool } from 'taploop/kit'
import { updated } from './list.ts'
import { todoList } from './state.ts'
import { receipt } from './wording.ts'

/** Open to other fields, since skills written for other agents send `activeForm` or `priority`. */
const item = {
  type: 'object',
  properties: {
    id: { type: 'string', maxLength: 64 },
    content: { type: 'string', maxLength: 500 },
    status: { type: 'string', enum: ['pending', 'in_progress', 'completed'] },
  },
  required: ['status'],
}

/** The tool `TodoWrite`. */
export const todoWrite: Tool<ToolInputs['TodoWrite']> = {
  name: 'TodoWrite',
  description:
    'Tracks the steps of a long task. At most one is in_progress. Only known ids: sets their ' +
    'status, and keeps all else. Any new id: replaces the list. [] clears it.',
  inputSchema: objectSchema({ todos: { type: 'array', maxItems: 100, items: item } }, 'todos'),
  readOnly: true,
  staysInContext: true,
  operations: () => [],
  async run({ todos: changes }, { agent }) {
    const todos = updated(todoList.of(agent), changes)
    await agent.append({ type: 'todos.updated', todos })
    agent.emit({ type: 'todos.updated', todos })
    return receipt(todos, changes)
  },
}
