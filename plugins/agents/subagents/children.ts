import type { Agent, EventOf, Output } from 'taploop'
import { abortable, TaploopError, textOutput } from 'taploop'
import type {
  AgentMessages,
  SubagentInfo,
  SubagentState,
  TasksService,
  ToolContext,
} from 'taploop/kit'
import { agentNameOf, head } from 'taploop/kit'
import { MessageCounter } from './circles.ts'
import { post, unreadBy } from './inbox.ts'
import { findMember, type Member, records } from './records.ts'
import { type Job, Run } from './run.ts'

/** How many sub-agents may run at once, and how many messages two agents may exchange. */
export interface Limits {
  readonly maxRunning: number
  readonly maxMessages: number
}

/** With the main agent, so that a reload of this plugin takes none that runs for ended. */
const atWork = (): { runs: readonly Run[] } => ({ runs: [] })

/** The events that `Children` observes. */
export const followed = ['cron.fired', 'tool.started', 'tool.ended'] as const

/** The sub-agents of one session. */
export class Children implements AgentMessages {
  #counted: { readonly userSeq?: number; readonly counter: MessageCounter } | undefined
  readonly #main: Agent
  readonly #limits: Limits

  constructor(main: Agent, limits: Limits) {
    this.#main = main
    this.#limits = limits
  }

  list(): SubagentInfo[] {
    return this.#runs.flatMap(({ info }) => info ?? [])
  }

  /** Those that have ended, and then those at work, which a clear or a rewind does not forget. */
  get members(): Member[] {
    const ended = records.of(this.#main).members.filter(({ name }) => !this.#runOf(name))
    return [...ended, ...this.#runs.map(({ member }) => member)]
  }

  /** Throws an error that tells the model whom it can reach instead. */
  get(wanted: string): Member {
    const { members } = this
    const member = findMember(wanted, members)
    if (member) return member
    const names = members.slice(-50).map(({ name }) => name)
    const message = `This conversation has no sub-agent "${head(wanted, 100)}". It has: ${names.join(', ') || 'none'}.`
    throw new TaploopError('unknown_agent', message)
  }

  agents(): SubagentState[] {
    return this.members.map(({ name }) => {
      const run = this.#runOf(name)
      const state = !run ? 'ended' : run.tasks ? 'background' : 'foreground'
      return {
        name,
        state,
        ...(run?.phase === 'queued' && { queued: true }),
        taskId: run?.task?.id,
      }
    })
  }

  find(wanted: string): string {
    return wanted.toLowerCase() === 'main' ? 'main' : this.get(wanted).name
  }

  unread(agent: Agent): number {
    return unreadBy(agentNameOf(agent), this.#main)
  }

  async send(wanted: string, text: string, context: ToolContext): Promise<string> {
    const to = this.find(wanted)
    if (to === agentNameOf(context.agent))
      throw new TaploopError('invalid_input', `You are ${to}. Send it to another agent.`)
    const warning = this.#count(to, context)
    const run = this.#runOf(to)
    const hears = to === 'main' || (run && run.phase !== 'ending')
    await post(context.agent, to, text)
    const fate = hears
      ? `${to} gets the message at its next step.`
      : `${to} has ended, and gets the message only if the main agent resumes it.`
    return warning ? `${fate} ${warning}` : fate
  }

  /** Gives a message to one that is at work, and else has it go on with `start`. */
  async resume(
    name: string,
    text: string,
    context: ToolContext,
    start: (member: Member) => Promise<Output>,
  ): Promise<Output> {
    for (let run = this.#runOf(name); run; run = this.#runOf(name)) {
      // So that messages keep their order.
      await abortable(run.begun, context.signal)
      if (run.phase !== 'ending' && run === this.#runOf(name)) {
        const fate = await this.send(name, text, context)
        return { ...textOutput('ok', `It is still at work. ${fate}`), details: { name } }
      }
      await abortable(run.done, context.signal)
    }
    const warning = this.#count(name, context)
    const output = await start(this.get(name))
    const content = output.content.concat(warning ? { type: 'text', text: warning } : [])
    return { ...output, content }
  }

  /** Runs one, as a task if `tasks` is given. Its name is taken before anything is awaited. */
  async run(
    member: Member,
    context: ToolContext,
    tasks: TasksService | undefined,
    prepare: () => Promise<Job>,
  ): Promise<Output> {
    const run = new Run(member, context, tasks, gone => {
      this.#runs = this.#runs.filter(each => each !== gone)
    })
    this.#runs = [...this.#runs, run]
    try {
      await this.#takePlace(run, context.signal)
      return await run.start(await prepare())
    } finally {
      if (!run.info) run.release()
    }
  }

  observe(event: EventOf<typeof followed>): void {
    // A schedule speaks for the user who made it.
    if (event.type === 'cron.fired') {
      this.#counted = undefined
      return
    }
    const run = this.#runs.find(({ info }) => info?.agentId === event.agentId)
    const { call } = event
    // For those who peek at the task.
    if (event.type === 'tool.started')
      run?.task?.write(`${call.name} ${head(JSON.stringify(call.input), 200)}\n`)
    else if (event.result.status === 'ok')
      this.#counted?.counter.worked(run?.member.name ?? event.agentId, call)
  }

  get #runs(): readonly Run[] {
    return this.#main.state(atWork).runs
  }

  set #runs(runs: readonly Run[]) {
    this.#main.state(atWork).runs = runs
  }

  #runOf(name: string): Run | undefined {
    return this.#runs.find(({ member }) => member.name === name)
  }

  async #takePlace(run: Run, signal: AbortSignal): Promise<void> {
    const { maxRunning } = this.#limits
    for (;;) {
      const placed = this.#runs.filter(({ phase }) => phase !== 'queued')
      if (placed.length < maxRunning) break
      // Work in the background may take any time, and the turn should not hang on it.
      const ahead = run.tasks ? [] : placed.filter(({ tasks }) => !tasks)
      if (ahead.length === 0) {
        const message = `At most ${maxRunning} sub-agents run at once. Wait for one to end, or stop one.`
        throw new TaploopError('too_many_agents', message)
      }
      await abortable(Promise.race(ahead.map(({ done }) => done)), signal)
    }
    run.phase = 'working'
  }

  /** Gives a warning for agents that talk in circles. If they go on, it ends the sender's turn. */
  #count(to: string, { agent, call }: ToolContext): string | undefined {
    const { userSeq } = records.of(this.#main)
    if (!this.#counted || this.#counted.userSeq !== userSeq)
      this.#counted = { userSeq, counter: new MessageCounter(this.#limits.maxMessages) }
    const circle = this.#counted.counter.count(agentNameOf(agent), to, call.name)
    if (!circle) return undefined
    if (!circle.final) return `[${circle.what}. Act or finish, or you will be stopped.]`
    const error = { code: 'going_in_circles', message: `Agents talk in circles: ${circle.what}.` }
    agent.end({ status: 'limit', error })
    throw new TaploopError('going_in_circles', error.message)
  }
}
