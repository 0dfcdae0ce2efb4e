import type { ActiveAgent, Agent, SessionEvent } from 'taploop'
import {
  type AgentMessages,
  agentNameOf,
  defineSessionValue,
  isCall,
  redact,
  type UiService,
  wake,
} from 'taploop/kit'
import { type Actor, type TaskList, type TeamTask, taskList } from './tasks.ts'
import { type WaitOutcome, Waits } from './waits.ts'
import { statusOf } from './wording.ts'

export const teams = defineSessionValue<Team>()

/** One session's agents: who waits, who must be woken, and what clients are shown of that. */
export class Team {
  readonly messages: AgentMessages
  readonly ui: UiService | undefined
  readonly #main: Agent
  readonly #signal: AbortSignal
  readonly #waits = new Waits()
  #isReviewDue = false
  /** What has come for the main agent since its last step: a message, or input or a task's end. */
  #news: { message?: boolean; other?: boolean } = {}
  /** Its last turn did not end well, so only the user starts its next. */
  #isHeld = false
  /** Its turn has come to a step, and so is no mere command. */
  #hasStepped = false
  /** The tasks whose end it waits for with `TaskOutput`, by call. */
  readonly #awaited = new Map<string, string>()

  constructor(main: Agent, signal: AbortSignal, messages: AgentMessages, ui?: UiService) {
    this.messages = messages
    this.ui = ui
    this.#main = main
    this.#signal = signal
  }

  get tasks(): TaskList {
    return taskList.of(this.#main)
  }

  /** The plugin is being removed, or the session closed. */
  get isClosed(): boolean {
    return this.#signal.aborted
  }

  actor(agent: Agent): Actor {
    const running = new Set(this.#running.map(({ name }) => name))
    return { name: agentNameOf(agent), worktree: agent.traits.worktree?.root, running }
  }

  /** The list changes before this returns, so a check just before it cannot be overtaken. */
  async save(tasks: readonly TeamTask[], agent: ActiveAgent): Promise<void> {
    agent.signal.throwIfAborted()
    const stored = this.#main.append({ type: 'team.tasks', tasks })
    this.review()
    await stored
  }

  /** Whether something waits for this agent's next step. */
  hasNews(agent: Agent): boolean {
    return this.messages.unread(agent) > 0 || (!agent.parentId && this.#news.other === true)
  }

  /** Waits for such news, or until `isReady` holds. */
  wait(agent: ActiveAgent, isReady?: () => boolean): Promise<WaitOutcome> {
    this.review()
    const hasNews = (): boolean => this.hasNews(agent) || isReady?.() === true
    return this.#waits.wait(agentNameOf(agent), agent, hasNews)
  }

  /** The main agent is about to take in what has come. */
  stepping(): void {
    this.#news = {}
    this.#isHeld = false
    this.#hasStepped = true
  }

  hold(): void {
    this.#isHeld = true
  }

  close(): void {
    this.#waits.release(true)
  }

  observe(event: SessionEvent): void {
    const isMain = event.agentId === 'main'
    switch (event.type) {
      case 'subagent.sent':
        this.#news.message ||= event.to === 'main'
        break
      case 'input.queued':
        this.#news.other = true
        break
      case 'task.updated':
        this.#news.other ||= event.task.status !== 'running'
        break
      case 'turn.ended':
        if (isMain) {
          if (event.status === 'failed' ? this.#hasStepped : event.status !== 'done') this.hold()
          this.#hasStepped = false
        }
        // A refusal with no error is a person's rejection.
        if (event.status === 'refused' && !event.error) this.hold()
        break
      case 'tool.started':
        if (!isMain || !isCall(event.call, 'TaskOutput') || event.call.input.timeout === 0) return
        this.#awaited.set(event.call.id, event.call.input.task_id)
        break
      case 'tool.ended':
        // A sub-agent that fails to start has no events of its own.
        if (!isMain || (!this.#awaited.delete(event.call.id) && event.call.name !== 'Agent')) return
        break
      case 'subagent.started':
      case 'subagent.ended':
        break
      default:
        return
    }
    this.review()
  }

  /** Deferred, so that whatever follows at once from a change, such as a turn that is woken, has. */
  review(): void {
    if (this.#isReviewDue) return
    this.#isReviewDue = true
    setImmediate(() => {
      this.#isReviewDue = false
      if (this.isClosed) return
      this.#waits.release()
      this.#wakeMain()
      if (this.#isDeadlocked) this.#waits.breakDeadlock()
      this.showStatus()
    })
  }

  showStatus(): void {
    const names = this.#running.map(({ name }) => name)
    const mainWorks = this.tasks.some(
      each => each.status === 'in_progress' && each.owner === 'main',
    )
    const agents = [...(mainWorks ? ['main'] : []), ...names].map(name => ({
      name,
      waits: this.#waits.has(name),
    }))
    // Before a cut can leave half of a secret.
    this.ui?.status(statusOf(redact(this.#main, this.tasks), agents))
  }

  get #running() {
    return this.messages.agents().filter(({ state }) => state !== 'ended')
  }

  get #isDeadlocked(): boolean {
    const running = this.#running
    if (running.some(({ name, queued }) => !queued && !this.#waits.has(name))) return false
    const awaited = [...this.#awaited.values()]
    return (
      !this.#main.busy ||
      this.#waits.has('main') ||
      running.some(({ state, taskId = '' }) => state === 'foreground' || awaited.includes(taskId))
    )
  }

  #wakeMain(): void {
    if (!this.#news.message || this.#isHeld || this.messages.unread(this.#main) === 0) return
    // Its first step takes the message in.
    wake(this.#main, () => {
      this.#news.message = false
    })
  }
}
