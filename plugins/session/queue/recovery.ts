import { type Agent, type Entry, textOf } from 'taploop'
import type { QueuedInput } from 'taploop/kit'

/** The input that a crash left unsettled. */
export interface Recovered {
  readonly waiting: QueuedInput[]
  /** A command that did not finish, and the input behind it, which may have relied on it. */
  readonly returned: QueuedInput[]
}

/** Finds the unsettled input in a log, and announces it. */
export function recover(entries: readonly Entry[], main: Agent): Recovered {
  const queued = new Map<string, QueuedInput>()
  let command: QueuedInput | undefined
  for (const entry of entries) {
    if (entry.type === 'input.queued') queued.set(entry.id, plain(entry))
    if (entry.type === 'input.started') command = plain(entry)
    for (const id of idsSettledBy(entry)) {
      queued.delete(id)
      if (id === command?.id) command = undefined
    }
  }
  if (!command) {
    for (const input of queued.values())
      main.emit({ type: 'input.queued', ...input, recovered: true })
    return { waiting: [...queued.values()], returned: [] }
  }

  queued.delete(command.id)
  const returned = [command, ...queued.values()]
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
