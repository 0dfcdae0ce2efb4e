import type { Services } from 'taploop'
import {
  type ActiveAgent,
  abortable,
  noUsage,
  type Output,
  type SessionEvent,
  type Subagent,
  TaploopError,
  type Traits,
  type TurnResult,
  textOf,
  textOutput,
} from 'taploop'
import type { SubagentInfo, TaskHandle, TasksService, ToolContext } from 'taploop/kit'
import { head, Permissions, Workspace, workspaceOf } from 'taploop/kit'
import { gitStatus } from 'taploop/kit/permissions'
import { finalOutput, type Hooks } from './hooks.ts'
import { outputOf } from './outcome.ts'
import { workOf } from './steps.ts'

/** What a sub-agent is to be, and to do. */
export interface Job extends Pick<SubagentInfo, 'description' | 'agentType'> {
  readonly prompt: string
  readonly traits: Traits
  readonly maxSteps: number
  readonly hooks: Hooks
}

interface Running {
  readonly info: SubagentInfo
  readonly child: Subagent
  readonly task: TaskHandle | undefined
  /** Resolves once it is gone, and its place is free. */
  readonly done: Promise<Output>
}

const neverStarted: TurnResult = { status: 'interrupted', text: '', usage: noUsage }

/** The sub-agents that are at work in one session. */
export class Children {
  #running: readonly Running[] = []
  readonly #maxRunning: number
  readonly #services: Lookup

  constructor(maxRunning: number, services: Lookup) {
    this.#maxRunning = maxRunning
    this.#services = services
  }

  list(): SubagentInfo[] {
    return this.#running.map(({ info }) => info)
  }

  /** Runs one within the caller's turn, as soon as there is a place for it. */
  async foreground(job: Job, context: ToolContext): Promise<Output> {
    const { agent, signal } = context
    while (this.#isFull) {
      const ahead = this.#running.filter(({ task }) => !task)
      // Work in the background may take any time, and the turn should not hang on it.
      if (ahead.length === 0) throw this.#tooMany()
      await abortable(Promise.race(ahead.map(({ done }) => done)), signal)
    }
    const output = await this.#launch(agent.spawn(job.traits), job, context, undefined)
    if (output.status === 'denied') agent.end({ status: 'refused' })
    return output
  }

  /** Starts one as a task, which outlives the caller's turn. */
  async background(job: Job, context: ToolContext, tasks: TasksService): Promise<Output> {
    if (this.#isFull) throw this.#tooMany()
    const { description, agentType } = job
    const child = context.agent.main.spawn(job.traits)
    const agentId = child.id
    let task: TaskHandle
    try {
      const stop = (): Promise<void> => this.#stop(child)
      task = tasks.start({ kind: 'agent', description, agentId, stop }, context.agent)
    } catch (error) {
      await child.close()
      throw error
    }
    void this.#launch(child, job, context, task)
    await task.stored
    const text = `It runs in the background as ${task.id}. You will be told when it ends; do not poll.`
    return { ...textOutput('ok', text), details: { agentId, agentType, taskId: task.id } }
  }

  /** Adds each call of a background sub-agent to its task's output, for those who peek. */
  observe(event: SessionEvent): void {
    if (event.type !== 'tool.started') return
    const { name, input } = event.call
    this.#find(event.agentId)?.task?.write(`${name} ${head(JSON.stringify(input), 200)}\n`)
  }

  #find(id: string): Running | undefined {
    return this.#running.find(({ child }) => child.id === id)
  }

  get #isFull(): boolean {
    return this.#running.length >= this.#maxRunning
  }

  #tooMany(): TaploopError {
    const message = `At most ${this.#maxRunning} sub-agents run at once. Wait for one to end, or stop one.`
    return new TaploopError('too_many_agents', message)
  }

  async #stop(child: Subagent): Promise<void> {
    await child.close()
    await this.#find(child.id)?.done
  }

  #launch(
    child: Subagent,
    job: Job,
    { call, signal }: ToolContext,
    task: TaskHandle | undefined,
  ): Promise<Output> {
    const { description, agentType } = job
    const facts = { callId: call.id, description, agentType, ...(task && { taskId: task.id }) }
    const info = { agentId: child.id, ...facts }

    const work = async (): Promise<Output> => {
      const startedAt = performance.now()
      child.emit({ type: 'subagent.started', ...facts })
      // An interrupt reaches only turns that are claimed, so one that came just now is seen here.
      const turn = signal.aborted ? undefined : child.claim(agent => this.#begin(agent, job, task))
      const result = (await turn) ?? neverStarted
      const output = await finalOutput(job.hooks, outputOf(result, child.messages), child)
      const { status, usage, error } = result
      const timeMs = Math.round(performance.now() - startedAt)
      const report = { status, steps: workOf(child).steps, usage, timeMs, ...(error && { error }) }

      await child.close()
      this.#running = this.#running.filter(each => each.child !== child)
      child.emit({ type: 'subagent.ended', ...facts, ...report })
      task?.end({ status: taskStatuses[output.status], result: textOf(output) })
      const plain = { usage: { ...usage }, error: error && { ...error } }
      return {
        ...output,
        details: { ...output.details, agentId: child.id, agentType, ...report, ...plain },
      }
    }

    // Listed before its first event, whose listener may ask for the list.
    const done = Promise.resolve().then(work)
    this.#running = [...this.#running, { info, child, task, done }]
    return done
  }

  async #begin(agent: ActiveAgent, job: Job, task: TaskHandle | undefined): Promise<void> {
    const work = workOf(agent)
    work.maxSteps = job.maxSteps
    await task?.stored
    const content = [{ type: 'text', text: job.prompt }] as const
    await agent.append({ type: 'message', message: { role: 'user', content } })
    const { optional, use } = this.#services
    const workspace = optional(Workspace)
    const status =
      workspace && (await gitStatus(workspaceOf(workspace, agent), use(Permissions), agent))
    work.repository = status && `Repository, as you start\n${status}`
  }
}

/** How a plugin gets at services when it needs them. */
export type Lookup = Pick<Services, 'use' | 'optional'>

const taskStatuses = {
  ok: 'completed',
  error: 'failed',
  unknown: 'failed',
  denied: 'stopped',
  cancelled: 'stopped',
} as const
