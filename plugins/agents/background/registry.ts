import type { FileHandle } from 'node:fs/promises'
import { type Agent, type Entry, messageOf, TaploopError } from 'taploop'
import type { TaskHandle, TaskSpec, TasksService } from 'taploop/kit'
import { clip, head, isRewind, redact, redactStream, withoutTerminalControls } from 'taploop/kit'
import { type OutputLimits, TaskOutput } from './output.ts'
import { lastRecords, readOutputs, seenIn } from './records.ts'
import { Spill } from './spill.ts'
import { Task } from './task.ts'

/** How many tasks a session has room for, and how much of each. */
export interface Limits extends Omit<OutputLimits, 'spill'> {
  readonly maxRunning: number
  readonly maxFinished: number
  readonly maxOutputChars: number
  newFile(): Promise<FileHandle>
}

/** Hears of what a session's tasks do. */
export interface TaskObserver {
  printed(): void
  ended(task: Task): void
}

/** The tasks of one session. */
export class TaskRegistry implements TasksService {
  /** In the order of their last change. */
  all: readonly Task[] = []
  closed = false
  readonly #main: Agent
  readonly #limits: Limits
  readonly #observer: TaskObserver
  #started = 0
  #freed: Promise<unknown> | undefined

  constructor(main: Agent, limits: Limits, observer: TaskObserver) {
    this.#main = main
    this.#limits = limits
    this.#observer = observer
  }

  get running(): Task[] {
    return this.all.filter(task => task.running)
  }

  /** Those that have ended without the agent's knowing. */
  get unreported(): Task[] {
    return this.all.filter(task => !task.running && !task.told)
  }

  get(id: string): Task {
    const task = this.#find(id)
    if (task) return task
    const known = this.all.map(each => each.info.id).join(', ') || 'none'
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
    const output = this.#newOutput()
    const task: Task = new Task(Object.freeze({ ...info, status: 'running' }), output, {
      redaction: redactStream(this.#main),
      stop: () => work.stop(),
      printed: page => {
        this.#main.emit({ type: 'task.output', taskId: id, ...page })
        this.#observer.printed()
      },
      ended: result => {
        void this.#announce(task, result)
        this.#observer.ended(task)
      },
    })
    const stored = this.#announce(task)
    return {
      id,
      stored,
      write: (text, skipped) => task.write(text, skipped),
      end: ({ result, ...ending }) =>
        task.end(
          redact(this.#main, { ...ending, result: result && withoutTerminalControls(result) }),
        ),
    }
  }

  /** Takes up the tasks of an earlier opening. Those that were running then are lost. */
  async restore(entries: readonly Entry[]): Promise<void> {
    const records = lastRecords(entries)
    const outputs = readOutputs(records.length > 0 ? entries : [], this.#limits.maxOutputChars)
    this.#started = records.length
    this.all = records.map(({ task: info, result, length }) => {
      const task = new Task(info, this.#newOutput())
      const kept = result || outputs.get(info.id)
      task.output.add(kept ?? '', kept ? 0 : length)
      return task
    })
    for (const entry of entries) this.#follow(entry, true)
    for (const task of this.running) {
      task.info = Object.freeze({ ...task.info, status: 'lost' })
      await this.#announce(task)
    }
    this.#forget()
  }

  /** Only the log says what the agent has seen, so that no interrupt or crash loses or doubles it. */
  take(entry: Entry): void {
    if (this.all.length === 0) return
    this.#follow(entry, false)
    this.#forget()
  }

  async close(): Promise<void> {
    this.closed = true
    await Promise.all(this.running.map(task => task.stop()))
    await Promise.all([this.#freed, ...this.all.map(task => task.output.close())])
  }

  /** After a resume all output is unread, since only a task's answer, or what calls have read, is left. */
  #follow(entry: Entry, resuming: boolean): void {
    if (entry.type === 'splice' && isRewind(entry))
      for (const task of this.all) task.rewind(entry.seq, entry.through)
    for (const [id, { told, cursor }] of seenIn(entry))
      this.#find(id)?.see(entry.seq, { told, cursor: resuming ? 0 : cursor })
  }

  #find(id: string): Task | undefined {
    return this.all.find(task => task.info.id === id)
  }

  #newOutput(): TaskOutput {
    const warn = (error: unknown): void => {
      const message = `A task's output cannot be kept on disk, so only its end is: ${messageOf(error)}`
      this.#main.emit({ type: 'diagnostic', level: 'warning', code: 'spill_failed', message })
    }
    return new TaskOutput({ ...this.#limits, spill: () => new Spill(this.#limits.newFile(), warn) })
  }

  #admit(agent: Agent): void {
    if (agent.id !== this.#main.id)
      throw new TaploopError('main_agent_only', 'A sub-agent cannot start background tasks.')
    if (this.closed)
      throw new TaploopError('session_closed', 'No task can start: the session is closed.')
    const ids = this.running.map(task => task.info.id)
    if (ids.length < this.#limits.maxRunning) return
    const message = `No more background tasks may run. Wait for one of ${ids.join(', ')}, or stop one.`
    throw new TaploopError('too_many_tasks', message)
  }

  #announce(task: Task, result?: string): Promise<void> {
    this.all = [...this.all.filter(each => each !== task), task]
    const update = { type: 'task.updated', task: task.info } as const
    const kept = result && clip(result, this.#limits.maxOutputChars)
    const stored = this.#main
      .append({ ...update, result: kept, length: task.output.length || undefined })
      .then(() => {})
    // The log offers a failed entry again, and fails the next turn if the store is still broken.
    stored.catch(() => {})
    this.#main.emit(update)
    return stored
  }

  #forget(): void {
    const old = this.all.filter(task => !task.running).slice(0, -this.#limits.maxFinished)
    for (const task of old.filter(task => task.told)) {
      this.all = this.all.filter(each => each !== task)
      this.#freed = Promise.resolve(this.#freed).then(() => task.output.close())
    }
  }
}

function oneLine(text: string): string {
  const line = text.trim().replace(/\s+/g, ' ')
  return line.length > 200 ? `${head(line, 199)}…` : line
}
