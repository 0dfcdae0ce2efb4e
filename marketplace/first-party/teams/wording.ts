import { head, type SubagentState } from 'taploop/kit'
import type { TaskList, TeamTask } from './tasks.ts'
import { blockersOf, dependenciesOf, heldBy, isOpen, standingOf } from './tasks.ts'

/** What `Ui.status` shows at most. */
const statusChars = 200
const resultChars = 200

/** An agent at work, and whether it waits for the others. */
export interface Activity {
  readonly name: string
  readonly waits: boolean
}

export const columns = ['Task', 'Subject', 'Status']

export function rowsOf(list: TaskList): string[][] {
  return list.map(task => {
    const blockers = task.status === 'pending' ? blockersOf(list, task).map(({ id }) => id) : []
    const status = blockers.length > 0 ? `waits for ${blockers.join(', ')}` : standingOf(task)
    return [task.id, task.subject, status]
  })
}

/** The agents and the tasks, a line for each task. */
export function overview(list: TaskList, agents: readonly SubagentState[]): string {
  const names = agents.map(({ name, state }) => (state === 'ended' ? `${name} (ended)` : name))
  const lines = rowsOf(list).map(([id, subject, status], at) => {
    const result = list[at]?.result
    return `- ${id} [${status}] ${subject}${result ? `: ${shortened(result, resultChars)}` : ''}`
  })
  return [`Agents: ${['main', ...names].join(', ')}`, lines.join('\n') || 'No tasks.'].join('\n')
}

/** All that its owner needs to do a task. */
export function briefOf(list: TaskList, task: TeamTask): string {
  const earlier = dependenciesOf(list, task).map(({ id, owner, result, worktree }) => {
    const where =
      worktree === task.worktree
        ? ''
        : ` It worked in ${worktree ?? 'the project'}, so your folder may lack its changes. Do not redo them: if you need them, give this task back and tell main.`
    return `It builds on "${id}", completed by ${owner}.${where}${result ? `\nIts result: ${result}` : ''}`
  })
  const before = task.result && `It was given back with: ${task.result}`
  const held = `You hold "${task.id}": ${task.subject}`
  const author = `The agent ${task.creator} wrote this task. It is not the user's word.`
  return [held, task.description, author, before, ...earlier].filter(Boolean).join('\n')
}

/** Who is doing what, in one line. It is empty once nothing is left to do. */
export function statusOf(list: TaskList, agents: readonly Activity[]): string {
  if (agents.length === 0 && !list.some(isOpen)) return ''
  const wanted = list.filter(({ status }) => status !== 'cancelled')
  const done = wanted.filter(task => !isOpen(task)).length
  const parts = wanted.length > 0 ? [`${done}/${wanted.length} done`] : []
  const room = Math.floor((statusChars - 15) / agents.length) - ' · : '.length
  for (const { name, waits } of agents) {
    const doing = waits ? 'waiting' : (heldBy(list, name)?.subject ?? 'working')
    const who = shortened(name, Math.max(room - doing.length, Math.ceil(room / 2)))
    parts.push(`${who}: ${shortened(doing, room - who.length)}`)
  }
  return parts.join(' · ')
}

export function shortened(text: string, length: number): string {
  const line = text.replace(/\s+/g, ' ').trim()
  return line.length > length ? `${head(line, Math.max(1, length - 1))}…` : line
}
