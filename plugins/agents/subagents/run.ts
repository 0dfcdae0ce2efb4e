import type { ActiveAgent, Entry, Output, Services, Subagent, Traits, TurnResult } from 'taploop'
import { noUsage, textOf, textOutput } from 'taploop'
import type { SubagentInfo, TaskHandle, TasksService, ToolContext } from 'taploop/kit'
import { Permissions, Workspace, workspaceOf } from 'taploop/kit'
import { gitStatus } from 'taploop/kit/permissions'
import { restorePast } from './history.ts'
import { finalOutput, type Hooks } from './hooks.ts'
import { post, unreadBy } from './inbox.ts'
import { outputOf } from './outcome.ts'
import { type Member, nameFrom, records } from './records.ts'
import { workOf } from './steps.ts'

/** How a plugin gets at services when it needs them. */
export type Lookup = Pick<Services, 'use' | 'optional'>

/** What a sub-agent is to be, and to do. */
export interface Job {
  readonly agentType: string
  readonly prompt: string
  readonly traits: Traits
  readonly maxSteps: number
  readonly hooks: Hooks
  readonly services: Lookup
  /** The entries of its earlier runs, if it goes on. */
  readonly past?: readonly Entry[]
}

const neverStarted: TurnResult = { status: 'interrupted', text: '', usage: noUsage }

const taskStatuses = {
  ok: 'completed',
  error: 'failed',
  unknown: 'failed',
  denied: 'stopped',
  cancelled: 'stopped',
} as const

/** One turn of a sub-agent, from the call that asks for it until its outcome. */
export class Run {
  member: Member
  /** It is `queued` until it has a place, and hears no more once it is `ending`. */
  phase: 'queued' | 'working' | 'ending' = 'queued'
  /** Set once its agent exists. */
  info: SubagentInfo | undefined
  task: TaskHandle | undefined
  /** Present if it runs in the background. */
  readonly tasks: TasksService | undefined
  /** Resolves once it is gone, and its place is free. */
  readonly done: Promise<void>
  /** Resolves once it has its prompt, or is gone. */
  readonly begun: Promise<void>
  #hasBegun: () => void = () => {}
  /** Frees its place. */
  release: () => void = () => {}
  readonly #context: ToolContext

  constructor(
    member: Member,
    context: ToolContext,
    tasks: TasksService | undefined,
    onRelease: (run: Run) => void,
  ) {
    this.member = member
    this.tasks = tasks
    this.#context = context
    this.done = new Promise(resolve => {
      this.release = () => resolve(onRelease(this))
    })
    this.begun = new Promise(resolve => {
      this.#hasBegun = resolve
      void this.done.then(resolve)
    })
  }

  /** Gives its outcome, or in the background the word that it has started. */
  async start(job: Job): Promise<Output> {
    const { agent } = this.#context
    const { name, description } = this.member
    const child = (this.tasks ? agent.main : agent).spawn(job.traits)
    const agentId = child.id
    const stop = (): Promise<void> => child.close().then(() => this.done)
    try {
      this.task = this.tasks?.start({ kind: 'agent', description, agentId, stop }, agent)
    } catch (error) {
      // Plugins that have prepared something for it get to clear that away.
      await finalOutput(job.hooks, outputOf(neverStarted, []), child)
      await child.close()
      throw error
    }
    const outcome = this.#work(child, job)
    if (!this.task) {
      const output = await outcome
      if (output.status === 'denied') agent.end({ status: 'refused' })
      return output
    }
    const taskId = this.task.id
    await this.task.stored
    const text = `It runs in the background as ${taskId}. You will be told when it ends; do not poll.`
    const details = { agentId, name, agentType: job.agentType, taskId }
    return { ...withLine(textOutput('ok', text), this.#naming), details }
  }

  /** The caller knows its name from the description, unless another had that. */
  get #naming(): string | undefined {
    const { name, description, agentIds } = this.member
    const isNews = name !== nameFrom(description) && agentIds.length <= 1
    return isNews ? `[To resume this sub-agent, use the name ${name}.]` : undefined
  }

  async #work(child: Subagent, job: Job): Promise<Output> {
    const { call, signal } = this.#context
    const [{ name, description }, { agentType }, { task }] = [this.member, job, this]
    const { worktree } = child.traits
    const facts = {
      callId: call.id,
      name,
      description,
      agentType,
      ...(task && { taskId: task.id }),
      ...(worktree && { cwd: worktree.root }),
    }
    // Listed before its first event, whose listener may ask for the list.
    this.info = { agentId: child.id, ...facts }
    const startedAt = performance.now()
    child.emit({ type: 'subagent.started', ...facts })
    // An interrupt reaches only turns that are claimed, so one that came just now is seen here.
    const turn = signal.aborted ? undefined : child.claim(agent => this.#begin(agent, job))
    const result = (await turn) ?? neverStarted
    this.phase = 'ending'
    this.#keepRecord(child)
    const final = await finalOutput(job.hooks, outputOf(result, child.messages), child)
    const unread =
      unreadBy(name, child.main) > 0 && '[It has unread messages, which it gets if resumed.]'
    const output = withLine(withLine(final, unread), !task && this.#naming)
    const { status, usage, error } = result
    const timeMs = Math.round(performance.now() - startedAt)
    const report = { status, steps: workOf(child).steps, usage, timeMs, ...(error && { error }) }

    await child.close()
    this.release()
    child.emit({ type: 'subagent.ended', ...facts, ...report })
    task?.end({ status: taskStatuses[output.status], result: textOf(output) })
    const plain = { usage: { ...usage }, error: error && { ...error } }
    const details = { ...output.details, agentId: child.id, name, agentType, ...report, ...plain }
    return { ...output, details }
  }

  async #begin(agent: ActiveAgent, { prompt, past, maxSteps, services }: Job): Promise<void> {
    const work = workOf(agent)
    work.maxSteps = maxSteps
    const { member, task } = this
    const message = { role: 'user', content: [{ type: 'text', text: prompt }] } as const
    // The history goes first, so that no crash leaves a record without one.
    const begun = past ? restorePast(agent, past) : agent.append({ type: 'message', message })
    this.member = {
      ...member,
      agentIds: [...member.agentIds, agent.id],
      taskIds: member.taskIds.concat(task?.id ?? []),
    }
    await Promise.all([
      begun,
      agent.main.append({ type: 'subagent.recorded', member: this.member }),
      past && post(agent.main, member.name, prompt),
    ])
    this.#hasBegun()
    const workspace = services.optional(Workspace)
    const status =
      workspace &&
      (await gitStatus(workspaceOf(workspace, agent), services.use(Permissions), agent))
    work.repository = status && `Repository, as you start\n${status}`
  }

  /** One that has run through a clear or a rewind is about to be reported, and so stays in reach. */
  #keepRecord({ id, main }: Subagent): void {
    const isOf = ({ agentIds }: Member): boolean => agentIds.at(-1) === id
    if (isOf(this.member) && !records.of(main).members.some(isOf))
      void main.append({ type: 'subagent.recorded', member: this.member })
  }
}

function withLine(output: Output, text: string | false | undefined): Output {
  return text ? { ...output, content: [...output.content, { type: 'text', text }] } : output
}
