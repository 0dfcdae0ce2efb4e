import type { Entry } from 'taploop'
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
  reduce(state, entry) {
    const { queued, command } = state
    if (entry.type === 'input.queued') return { ...state, queued: [...queued, plain(entry)] }
    if (entry.type === 'input.started') return { ...state, command: plain(entry) }
    const settled = idsSettledBy(entry)
    if (settled.length === 0) return state
    const others = state.returned.filter(id => !settled.includes(id))
    return {
      returned: entry.type === 'input.removed' && entry.returned ? [...others, ...settled] : others,
      queued: queued.filter(({ id }) => !settled.includes(id)),
      command: command && settled.includes(command.id) ? undefined : command,
    }
  },
})

/** Only the fields of an input. */
export function plain({ id, content, options }: QueuedInput): QueuedInput {
  return { id, content, ...(options && { options }) }
}

function idsSettledBy(entry: Entry): readonly string[] {
  if (entry.type === 'input.removed') return entry.ids
  return (entry.type === 'message' && entry.message.role === 'user' && entry.message.inputIds) || []
}
