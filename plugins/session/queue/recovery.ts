import { type Agent, type Entry, textOf } from 'taploop'
import { defineState, type QueuedInput } from 'taploop/kit'

/** The input that a crash left unsettled. */
export interface Recovered {
  readonly waiting: QueuedInput[]
  /** A command that did not finish, and the input behind it, which may have relied on it. */
  readonly returned: QueuedInput[]
}

interface Unsettled {
  readonly queued: readonly QueuedInput[]
  readonly command?: QueuedInput
}

/** The input that waits, and the command that runs, as far as the log says. */
export const unsettledInput = defineState<Unsettled>({
  initial: { queued: [] },
  scope: 'session',
  reduce(state, entry) {
    const { queued, command } = state
    if (entry.type === 'input.queued') return { queued: [...queued, plain(entry)], command }
    if (entry.type === 'input.started') return { queued, command: plain(entry) }
    const settled = idsSettledBy(entry)
    if (settled.length === 0) return state
    return {
      queued: queued.filter(({ id }) => !settled.includes(id)),
      command: command && settled.includes(command.id) ? undefined : command,
    }
  },
})

/** Announces the input that a resumed session finds unsettled. */
export function recover(main: Agent): Recovered {
  const { queued, command } = unsettledInput.of(main)
  if (!command) {
    for (const input of queued) main.emit({ type: 'input.queued', ...input, recovered: true })
    return { waiting: [...queued], returned: [] }
  }

  const returned = [command, ...queued.filter(({ id }) => id !== command.id)]
  const message = `The engine stopped during ${textOf(command).split(/\s/, 1)}, which may not have taken effect. Check, and send it and the input behind it again.`
  main.emit({ type: 'diagnostic', level: 'warning', code: 'command_unfinished', message })
  for (const input of returned) main.emit({ type: 'input.returned', ...input })
  return { waiting: [], returned }
}

/** Only the fields of an input. */
export function plain({ id, content, options }: QueuedInput): QueuedInput {
  return { id, content, ...(options && { options }) }
}

function idsSettledBy(entry: Entry): readonly string[] {
  if (entry.type === 'input.removed') return entry.ids
  return (entry.type === 'message' && entry.message.role === 'user' && entry.message.inputIds) || []
}
