import type { Entries, Entry } from 'taploop'
import type { TaskDetails } from 'taploop/kit'

/** The last entry of each task, oldest first. */
export function lastRecords(entries: readonly Entry[]): Entries['task.updated'][] {
  const updates = entries.filter(entry => entry.type === 'task.updated')
  const last = new Map(updates.map(entry => [entry.task.id, entry]))
  return [...last.values()].sort((a, b) => a.seq - b.seq)
}

/** What a tool's result showed the main agent of a task. */
export function shownBy(entry: Entry): TaskDetails | undefined {
  if (entry.type !== 'result' || entry.agentId !== 'main') return undefined
  const details = entry.result.details as Partial<TaskDetails> | undefined
  return details?.task?.status ? (details as TaskDetails) : undefined
}

/** The ids of the tasks whose end an entry puts before the main agent. */
export function endsShownBy(entry: Entry): readonly string[] {
  if (entry.type === 'message' && entry.message.role === 'user') return entry.message.taskIds ?? []
  const task = shownBy(entry)?.task
  return task && task.status !== 'running' ? [task.id] : []
}
