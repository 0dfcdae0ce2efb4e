import { defineState, type Todo } from 'taploop/kit'

/** Each agent's own list. */
export const todoList = defineState<readonly Todo[]>({
  initial: [],
  reduce: {
    'todos.updated': (_, { todos }) => todos,
  },
})
