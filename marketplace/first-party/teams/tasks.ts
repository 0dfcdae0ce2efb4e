import { TaploopError } from 'taploop'
import { defineState } from 'taploop/kit'

/** A task of the shared list. Agents go by name, and the main agent's is `main`. */
export type TeamTask = {
  readonly id: string
  readonly subject: string
  readonly description?: string
  readonly blockedBy: readonly string[]
  readonly status: 'pending' | 'in_progress' | 'completed' | 'cancelled'
  readonly creator: string
  /** Who has claimed or completed it. */
  readonly owner?: string
  /** The folder of its owner's work tree. */
  readonly worktree?: string
  /** Who last gave it back. */
  readonly leftBy?: string
  readonly result?: string
}

declare module 'taploop' {
  interface Entries {
    /** These tasks are new, or have changed. */
    'team.tasks': { readonly tasks: readonly TeamTask[] }
  }
}

/** In the order in which they were created. */
export type TaskList = readonly TeamTask[]

/** The conversation's list, in the main agent's entries. */
export const taskList = defineState<TaskList>({
  initial: [],
  reduce: (list, entry) => (entry.type === 'team.tasks' ? withTasks(list, entry.tasks) : list),
})

/** Who asks for a change, and which agents are at work. */
export interface Actor {
  readonly name: string
  readonly worktree?: string
  readonly running: ReadonlySet<string>
}

/** A task as a model describes it. */
export interface NewTask extends Pick<TeamTask, 'id' | 'subject' | 'description'> {
  readonly blocked_by?: readonly string[]
}

/** A change as a model describes it. */
export interface Update extends Pick<TeamTask, 'id' | 'result'> {
  readonly status: 'completed' | 'pending' | 'cancelled'
  readonly blocked_by?: readonly string[]
}

export const maxTasks = 500

function withTasks(list: TaskList, changed: TaskList): TaskList {
  return [...new Map([...list, ...changed].map(task => [task.id, task])).values()]
}

function refuse(message: string): never {
  throw new TaploopError('invalid_input', message)
}

function get(list: TaskList, id: string): TeamTask {
  return list.find(task => task.id === id) ?? refuse(`There is no task "${id}". See TaskList.`)
}

export function isOpen({ status }: TeamTask): boolean {
  return status === 'pending' || status === 'in_progress'
}

export function heldBy(list: TaskList, name: string): TeamTask | undefined {
  return list.find(({ status, owner }) => status === 'in_progress' && owner === name)
}

export function dependenciesOf(list: TaskList, { blockedBy }: TeamTask): TeamTask[] {
  return blockedBy.map(id => get(list, id))
}

export function blockersOf(list: TaskList, task: TeamTask): TeamTask[] {
  return dependenciesOf(list, task).filter(({ status }) => status !== 'completed')
}

/** Refuses a dependency that is unknown, or that leads back to its task. */
function checkDependencies(list: TaskList): void {
  const sound = new Set<string>()
  function visit(task: TeamTask, path: readonly string[]): void {
    if (sound.has(task.id)) return
    const start = path.indexOf(task.id)
    if (start >= 0)
      refuse(`Tasks cannot wait in a circle: ${[...path.slice(start), task.id].join(' → ')}.`)
    for (const each of dependenciesOf(list, task)) visit(each, [...path, task.id])
    sound.add(task.id)
  }
  for (const task of list) visit(task, [])
}

/** The tasks to add. If one is wrong, none is. */
export function created(list: TaskList, given: readonly NewTask[], creator: string): TeamTask[] {
  if (list.length + given.length > maxTasks) refuse(`The list takes ${maxTasks} tasks at most.`)
  const ids = new Set(list.map(({ id }) => id))
  const tasks = given.map(({ id, subject, description, blocked_by = [] }): TeamTask => {
    if (!/^[\p{L}\p{M}\p{N}_.-]+$/u.test(id))
      refuse(`The id ${JSON.stringify(id)} must have only letters, digits and "_.-".`)
    if (ids.has(id)) refuse(`There is a task "${id}" already. No task was added.`)
    ids.add(id)
    const line = subject.replace(/\s+/g, ' ').trim() || refuse(`"${id}" needs a subject.`)
    const blockedBy = [...new Set(blocked_by)]
    return { id, subject: line, description, blockedBy, status: 'pending', creator }
  })
  checkDependencies([...list, ...tasks])
  return tasks
}

/** The task, as claimed. An agent holds one at a time, so a claim may safely be repeated. */
export function claimed(list: TaskList, id: string, actor: Actor): TeamTask {
  const [task, held] = [get(list, id), heldBy(list, actor.name)]
  if (held === task) return task
  if (held) refuse(`You hold "${held.id}". Complete it or give it back first.`)
  if (task.status !== 'pending') refuse(`"${id}" is ${standingOf(task)}.`)
  const blockers = blockersOf(list, task).map(each => `"${each.id}" (${standingOf(each)})`)
  if (blockers.length > 0) refuse(`"${id}" waits for ${blockers.join(', ')}.`)
  return { ...task, status: 'in_progress', owner: actor.name, worktree: actor.worktree }
}

/** The task that an agent should do next, `later` if one may yet come free, or nothing. */
export function nextFor(list: TaskList, actor: Actor): TeamTask | 'later' | undefined {
  const held = heldBy(list, actor.name)
  if (held) return held
  const pending = list.filter(({ status, leftBy }) => status === 'pending' && leftBy !== actor.name)
  const ready = pending.filter(task => blockersOf(list, task).length === 0)
  const holder = (task: TeamTask): string | undefined => treeHolderOf(list, task, actor.running)
  const next = ready.find(task => holder(task) === actor.name) ?? ready.find(task => !holder(task))
  if (next) return next
  const isUnderWay = ({ status }: TeamTask): boolean => status === 'in_progress'
  const mayComeFree =
    ready.length > 0 || pending.some(task => blockersOf(list, task).some(isUnderWay))
  return mayComeFree ? 'later' : undefined
}

/** The running agent whose work tree alone has the changes that a task builds on. */
function treeHolderOf(
  list: TaskList,
  task: TeamTask,
  running: Actor['running'],
): string | undefined {
  const isolated = dependenciesOf(list, task).filter(({ worktree }) => worktree)
  const [owner, other] = new Set(isolated.map(each => each.owner))
  return owner && !other && owner !== task.leftBy && running.has(owner) ? owner : undefined
}

/** The task after a change, if this agent may make that. */
export function updated(list: TaskList, update: Update, { name, running }: Actor): TeamTask {
  const { id, status, blocked_by } = update
  const task = get(list, id)
  const { owner = '', result = task.result } = { ...task, result: update.result }
  if (blocked_by && status !== 'pending') refuse('blocked_by goes only with the status "pending".')
  if (task.status === 'in_progress' && owner !== name) {
    if (name !== 'main') refuse(`"${id}" is held by ${owner}.`)
    // It would go on with the task, beside whoever claims it next.
    if (running.has(owner)) refuse(`${owner} is at work on "${id}". Message it, or stop it first.`)
  } else if (task.status === 'pending') {
    if (status === 'completed') refuse(`Claim "${id}" before you complete it.`)
    if (name !== 'main' && name !== task.creator)
      refuse(`Only ${task.creator}, who created "${id}", or the main agent may change it.`)
  } else if (!isOpen(task)) {
    // A crash may have cost the result of the same call.
    if (status === task.status && (owner === name || name === 'main')) return { ...task, result }
    if (name !== 'main' || status !== 'pending')
      refuse(`"${id}" is ${standingOf(task)}. Only the main agent may set it back to pending.`)
  }
  if (status === 'completed') return { ...task, status, result }
  const blockedBy = [...new Set(blocked_by ?? task.blockedBy)]
  // One that only finds a dependency may well have the task again.
  const leftBy = owner === name && task.status === 'in_progress' && !blocked_by ? name : undefined
  const next = { ...task, status, result, blockedBy, leftBy, owner: undefined, worktree: undefined }
  checkDependencies(withTasks(list, [next]))
  return next
}

export function standingOf({ status, owner }: TeamTask): string {
  if (status === 'in_progress') return `held by ${owner}`
  return status === 'completed' ? `completed by ${owner}` : status
}
