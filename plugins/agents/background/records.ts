import { type Entries, type Entry, type Result, textOf } from 'taploop'
import { type TaskDetails, tail } from 'taploop/kit'

/** The last entry of each task, oldest first. */
export function lastRecords(entries: readonly Entry[]): Entries['task.updated'][] {
  const updates = entries.filter(entry => entry.type === 'task.updated')
  const last = new Map(updates.map(entry => [entry.task.id, entry]))
  return [...last.values()].sort((a, b) => a.seq - b.seq)
}

/** The end of what calls have read of each task. That has passed the guards, so the log has it. */
export function readOutputs(entries: readonly Entry[], maxChars: number): Map<string, string> {
  const outputs = new Map<string, string>()
  for (const result of entries.flatMap(resultsIn)) {
    const { task, cursor } = (result.details ?? {}) as Partial<TaskDetails>
    if (!task || !cursor) continue
    const text = textOf(result).replace(/\[[^\n]*\]$/, '')
    const before = outputs.get(task.id) ?? ''
    if (!before.endsWith(text)) outputs.set(task.id, tail(before + text, maxChars))
  }
  return outputs
}

function resultsIn(entry: Entry): Result[] {
  if (entry.type === 'result') return [entry.result]
  const events = entry.type === 'transcript.events' ? entry.events : []
  return events.flatMap(event => (event.type === 'tool.ended' ? event.result : []))
}

/** What the main agent has seen of a task. */
export interface Seen {
  /** Its end is in the agent's history. */
  readonly told: boolean
  readonly cursor?: number
}

/** What an entry puts before the main agent, by the id of each task that it is about. */
export function seenIn(entry: Entry): [id: string, seen: Seen][] {
  if (entry.type === 'task.updated') return [[entry.task.id, { told: false }]]
  if (entry.type === 'message' && entry.message.role === 'user')
    return (entry.message.taskIds ?? []).map(id => [id, { told: true }])
  if (entry.type !== 'result' || entry.agentId !== 'main') return []
  const { task, cursor } = (entry.result.details ?? {}) as Partial<TaskDetails>
  return task?.status ? [[task.id, { told: task.status !== 'running', cursor }]] : []
}
