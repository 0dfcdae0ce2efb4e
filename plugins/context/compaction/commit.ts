import type { ActiveAgent, Awaitable, ErrorInfo, Message } from 'taploop'
import type { CompactionReport } from 'taploop/kit'
import { stateOf, type Undo } from './state.ts'

/** What a pass has decided. */
export interface Change extends Omit<CompactionReport, 'trigger' | 'before'> {
  /** The new history. Absent if the old one stays. */
  readonly messages?: readonly Message[]
  readonly warning?: ErrorInfo
}

/** Runs `decide` between the two events, and makes its change unless the turn has ended by then. */
export async function commit(
  agent: ActiveAgent,
  start: Pick<CompactionReport, 'trigger' | 'before'>,
  decide: () => Awaitable<Change>,
): Promise<CompactionReport> {
  const { signal } = agent
  signal.throwIfAborted()
  const end = agent.messages.length
  let report: CompactionReport = { ...start, method: 'none', after: start.before }
  const ended = (): void => agent.emit({ type: 'compaction.ended', ...report })
  // An interrupted turn does not wait for this function, and its last event must be `turn.ended`.
  signal.addEventListener('abort', ended)
  try {
    agent.emit({ type: 'compaction.started', ...start })
    const { messages, warning, method, after, error } = await decide()
    signal.throwIfAborted()
    report = { ...start, method, after, ...(error && { error }) }
    if (messages) await replace(agent, end, messages)
    await agent.append({ type: 'compaction', ...report })
    const failure = error && { ...error, message: `No summary was made. ${error.message}` }
    for (const info of [failure, warning])
      if (info) agent.emit({ type: 'diagnostic', level: 'warning', ...info })
    return report
  } finally {
    signal.removeEventListener('abort', ended)
    if (!signal.aborted) ended()
  }
}

/** Takes a step's passes back. Unlike `commit`, it works in a turn that is ending. */
export async function putBack(agent: ActiveAgent, undo: Undo): Promise<void> {
  const { trigger, before, after } = undo
  const report = { trigger, method: 'undo', before, after } as const
  agent.emit({ type: 'compaction.started', trigger, before })
  try {
    await replace(agent, undo.end, undo.messages)
    await agent.append({ type: 'compaction', ...report })
  } finally {
    agent.emit({ type: 'compaction.ended', ...report })
  }
}

async function replace(
  agent: ActiveAgent,
  end: number,
  messages: readonly Message[],
): Promise<void> {
  const spliced = messages.length + agent.messages.length - end
  await agent.append({ type: 'splice', start: 0, end, messages, reason: 'compaction' })
  stateOf(agent).restored = new Set(agent.messages.slice(spliced))
}
