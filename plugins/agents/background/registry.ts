import { type Agent, type Entry, TaploopError } from 'taploop'
import {
  clip,
  head,
  redact,
  redactStream,
  type TaskHandle,
  type TaskSpec,
  type TasksService,
} from 'taploop/kit'
import { TaskCursors } from './cursors.ts'
import { type OutputLimits, TaskOutput } from './output.ts'
import { lastRecords } from './records.ts'
import { Task } from './task.ts'

/** How many tasks a session has room for, and how much of each. */
export interface Limits extends OutputLimits {
  readonly maxRunning: number
  readonly maxFinished: number
  readonly maxOutputChars: number
}

/** The tasks of one session. */
export class TaskRegistry implements TasksService {
  /** Each is called when a task has ended. */
  readonly listeners = new Set<(task: Task) => void>()
  readonly #main: Agent
  readonly #limits: Limits
  readonly #closing: AbortSignal
  /** In the order of their last change. */
  readonly #tasks = new Map<string, Task>()
  readonly #cursors = new TaskCursors()
  #started = 0
  #freed: Promise<unknown> = Promise.resolve()

  constructor(main: Agent, limits: Limits, closing: AbortSignal) {
    this.#main = main
    this.#limits = limits
    this.#closing = closing
  }

  get all(): Task[] {
    return [...this.#tasks.values()]
  }

  get running(): Task[] {
    return this.all.filter(task => task.running)
  }

  /** Those that have ended without the agent's knowing. */
  get unreported(): Task[] {
    return this.all.filter(task => !task.running && !task.told)
  }

  get(id: string): Task {
    const task = this.#tasks.get(id)
    if (task) return task
    const known = [...this.#tasks.keys()].join(', ') || 'none'
    throw new TaploopError('unknown_task', `There is no task "${id}". Known tasks: ${known}.`)
  }

  start({ kind, description, agentId, ...work }: TaskSpec, agent: Agent): TaskHandle {
    this.#admit(agent)
    const id = `task-${++this.#started}`
    const info = {
      id,
      kind,
      description: oneLine(redact(this.#main, description)),
      ...(agentId && { agentId }),
    }
    const output = new TaskOutput(this.#limits)
    const task: Task = new Task(Object.freeze({ ...info, status: 'running' }), output, {
      redaction: redactStream(this.#main),
      stop: () => work.stop(),
      printed: page => this.#main.emit({ type: 'task.output', taskId: id, ...page }),
      ended: result => {
        void this.#announce(task, result)
        for (const listener of [...this.listeners]) listener(task)
      },
    })
    const stored = this.#announce(task)
    return {
      id,
      stored,
      write: (text, skipped) => task.write(text, skipped),
      end: ending => task.end(redact(this.#main, ending)),
    }
  }

  /** Takes up the tasks of an earlier opening. Those that were running then are lost. */
  async restore(entries: readonly Entry[]): Promise<void> {
    const records = lastRecords(entries)
    for (const entry of entries) this.#cursors.take(entry)
    this.#cursors.dropCursors()
    this.#started = records.length
    for (const { task: info, result = '' } of records) {
      const task = new Task(info, new TaskOutput(this.#limits))
      task.output.add(result)
      task.setPosition(this.#cursors.of(info.id))
      this.#tasks.set(info.id, task)
    }
    for (const task of this.running) {
      task.info = Object.freeze({ ...task.info, status: 'lost' })
      await this.#announce(task)
    }
    this.#forget()
  }

  /** Only the log says what the agent has seen, so that no interrupt or crash loses or doubles it. */
  take(entry: Entry): void {
    const ids = this.#cursors.take(entry)
    for (const id of ids) this.#tasks.get(id)?.setPosition(this.#cursors.of(id))
    if (ids.length > 0) this.#forget()
  }

  async close(): Promise<void> {
    await Promise.all(this.running.map(task => task.stop()))
    await Promise.all([this.#freed, ...this.all.map(task => task.output.close())])
  }

  #admit(agent: Agent): void {
    if (agent.id !== this.#main.id)
      throw new TaploopError('main_agent_only', 'A sub-agent cannot start background tasks.')
    if (this.#closing.aborted)
      throw new TaploopError('session_closed', 'No task can start: the session is closed.')
    const ids = this.running.map(task => task.info.id)
    if (ids.length < this.#limits.maxRunning) return
    const message = `No more background tasks may run. Wait for one of ${ids.join(', ')}, or stop one.`
    throw new TaploopError('too_many_tasks', message)
  }

  #announce(task: Task, result?: string): Promise<void> {
    this.#tasks.delete(task.info.id)
    this.#tasks.set(task.info.id, task)
    const update = { type: 'task.updated', task: task.info } as const
    const kept = result && clip(result, this.#limits.maxOutputChars)
    const stored = this.#main.append({ ...update, result: kept }).then(() => {})
    // The log offers a failed entry again, and fails the next turn if the store is still broken.
    stored.catch(() => {})
    this.#main.emit(update)
    return stored
  }

  #forget(): void {
    const old = this.all.filter(task => !task.running).slice(0, -this.#limits.maxFinished)
    for (const task of old.filter(task => task.told)) {
      this.#tasks.delete(task.info.id)
      this.#freed = this.#freed.then(() => task.output.close())
    }
  }
}

function oneLine(text: string): string {
  const line = text.trim().replace(/\s+/g, ' ')
  return line.length > 200 ? `${head(line, 199)}…` : line
}
