import { defineState, type QueuedInput } from 'taploop/kit'

interface Unsettled {
  readonly queued: readonly QueuedInput[]
  readonly command?: QueuedInput
  /** What was handed back, until a client has shown that it is there. */
  readonly returned: readonly string[]
}

/** The input that waits, and the command that runs, as far as the log says. */
export const unsettledInput = defineState<Unsettled>({
  initial: { queued: [], returned: [] },
  scope: 'session',
  reduce: {
    'input.queued': (state, entry) => ({ ...state, queued: [...state.queued, plain(entry)] }),
    'input.started': (state, entry) => ({ ...state, command: plain(entry) }),
    'input.removed': (state, { ids, returned }) => settled(state, ids, returned),
    message: (state, { message }) =>
      message.role === 'user' && message.inputIds ? settled(state, message.inputIds) : state,
  },
})

/** Only the fields of an input. */
export function plain({ id, content, options }: QueuedInput): QueuedInput {
  return { id, content, ...(options && { options }) }
}

function settled(state: Unsettled, ids: readonly string[], isReturned = false): Unsettled {
  const { queued, command } = state
  const others = state.returned.filter(id => !ids.includes(id))
  return {
    returned: isReturned ? [...others, ...ids] : others,
    queued: queued.filter(({ id }) => !ids.includes(id)),
    command: command && ids.includes(command.id) ? undefined : command,
  }
}
