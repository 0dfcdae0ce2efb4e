import { setMaxListeners } from 'node:events'
import type { ActiveAgent, Agent, Ending, JsonObject, SessionContext } from 'taploop'
import { messageOf } from 'taploop'
import {
  appendNote,
  type HookEvent,
  Permissions,
  rebased,
  Tools,
  Workspace,
  withDeadline,
} from 'taploop/kit'
import { currentFolder } from 'taploop/kit/permissions'
import { answerOf, joined } from './answer.ts'
import { EnvFiles } from './env-file.ts'
import { labelOf } from './handler.ts'
import { post } from './http.ts'
import { folderOf, runProcess } from './process.ts'
import type { Registry } from './registry.ts'
import { Transcripts } from './transcript.ts'
import {
  type Answer,
  type Failure,
  type Fit,
  type Hook,
  isGuard,
  matchedOn,
  type Scope,
  unblockable,
} from './types.ts'
import { askModel } from './verdict.ts'

const defaultSeconds: { readonly [Event in HookEvent]?: number } = {
  UserPromptSubmit: 30,
  StopFailure: 10,
  SessionEnd: 1.5,
  Interrupt: 1.5,
}

const loopback = /^(localhost|127(\.\d+){3}|\[::1])$/

/** What an agent's model is to be told before its next step. */
const notes = (): string[] => []

/** The names by which scripts know the modes. */
const modeNames = {
  default: 'default',
  'accept-edits': 'acceptEdits',
  sandboxed: 'acceptEdits',
  plan: 'plan',
  auto: 'auto',
  bypass: 'bypassPermissions',
}

/** Runs the hooks of one session. */
export class Runner {
  readonly #registry: Registry
  readonly #context: SessionContext
  #spent: Set<string> | undefined
  #background: AbortController | undefined
  #transcripts: Transcripts | undefined
  #envFiles: EnvFiles | undefined

  constructor(registry: Registry, context: SessionContext) {
    this.#registry = registry
    this.#context = context
  }

  has(event: HookEvent): boolean {
    return this.#registry.of(event).length > 0
  }

  /** Runs the matching hooks side by side. Never rejects: one that is cut short says nothing. */
  async fire(event: HookEvent, fields: JsonObject, scope: Scope): Promise<Answer[]> {
    const hooks = this.#registry.of(event)
    if (hooks.length === 0) return []
    const input = { ...(await this.inputOf(scope.agent)), hook_event_name: event, ...fields }
    return Promise.all(hooks.map(hook => this.#offer(hook, input, scope)))
  }

  /** What every handler is told. */
  async inputOf(agent: Agent): Promise<JsonObject> {
    const { id, parentId, traits } = agent
    const { session, use, optional } = this.#context
    return {
      session_id: session.id,
      transcript_path: '',
      cwd: (await currentFolder(use(Tools), agent)) ?? traits.worktree?.root ?? use(Workspace).root,
      permission_mode: modeNames[optional(Permissions)?.modes?.current ?? 'bypass'],
      ...(parentId && { agent_id: id, agent_type: traits.agentType ?? '' }),
    }
  }

  /** Writes the conversation to a file, for a handler that is about to start and could read it. */
  async withTranscript(input: JsonObject, agent: Agent): Promise<JsonObject> {
    this.#transcripts ??= new Transcripts(this.#context)
    const transcript_path = await this.#transcripts.pathOf(agent.main)
    if (input.hook_event_name !== 'SubagentStop') return { ...input, transcript_path }
    return {
      ...input,
      transcript_path,
      agent_transcript_path: await this.#transcripts.pathOf(agent),
    }
  }

  /** Fires in a turn, which a hook may end. What hooks add is kept for the next step. */
  async during(
    event: HookEvent,
    fields: JsonObject,
    agent: ActiveAgent,
    conditions?: Pick<Scope, 'admits' | 'mayAllow'>,
  ): Promise<Answer[]> {
    const answers = await this.fire(event, fields, { agent, signal: agent.signal, ...conditions })
    keepNote(agent, joined(answers, 'context'))
    const ending = endingOf(answers)
    if (ending) agent.end(ending)
    return answers
  }

  /** Ends the hooks that nothing waits for. */
  stopBackground(): void {
    this.#background?.abort()
    this.#background = undefined
  }

  async #offer(hook: Hook, input: JsonObject, scope: Scope): Promise<Answer> {
    const { agent, signal } = scope
    if (hook.agentType !== undefined && hook.agentType !== agent.traits.agentType) return {}
    // The end of the session would cut a background hook off at once.
    const waits = !(hook.async || hook.asyncRewake) || hook.event === 'SessionEnd'
    let fit: Fit | undefined
    try {
      fit = hook.fit(String(input[matchedOn[hook.event] ?? ''] ?? ''))
      if (!fit || (await scope.admits?.(hook, fit)) === false) return {}
    } catch (error) {
      if (signal.aborted) return { cutShort: waits }
      const answer = reported(hook, unfinished(messageOf(error)), agent)
      return waits ? answer : {}
    }
    if (this.#spent?.has(hook.id)) return {}
    if (signal.aborted) return { cutShort: waits }
    if (hook.fault) return afterFailure(hook, unfinished(hook.fault))
    if (hook.once) this.#spent = new Set(this.#spent).add(hook.id)
    const mayAllow = fit.type === 'exact' ? scope.mayAllow : () => refuseAllow(hook, agent)
    if (waits) return this.#run(hook, input, { ...scope, mayAllow })

    this.#background ??= new AbortController()
    setMaxListeners(0, this.#background.signal)
    void this.#run(hook, input, { agent, signal: this.#background.signal }).then(answer => {
      keepNote(agent, answer.context)
      keepNote(agent, answer.block)
    })
    return {}
  }

  async #run(hook: Hook, input: JsonObject, { agent, signal, mayAllow }: Scope): Promise<Answer> {
    const { event, statusMessage: text } = hook
    if (text) agent.emit({ type: 'hook.status', event, text })
    let answer: Answer
    try {
      answer = await this.#answerOf(hook, input, agent, signal)
      if (answer.decision === 'allow' && (await mayAllow?.(hook)) === false)
        answer = { ...answer, decision: undefined }
    } catch (error) {
      answer = signal.aborted ? { cutShort: true } : unfinished(messageOf(error))
    }
    answer = reported(hook, answer, agent)
    // A guard that has checked nothing has not had its one run.
    if (answer.cutShort || answer.failedHook) this.#spent?.delete(hook.id)
    return answer
  }

  async #answerOf(
    hook: Hook,
    given: JsonObject,
    agent: Agent,
    signal: AbortSignal,
  ): Promise<Answer> {
    const [context, { event }] = [this.#context, hook]
    const seconds = hook.timeout ?? (hook.type === 'prompt' ? 30 : (defaultSeconds[event] ?? 600))
    const inTime = <Value>(work: (signal: AbortSignal) => Promise<Value>): Promise<Value> =>
      withDeadline(
        Math.min(seconds * 1000, 2 ** 31 - 1),
        new Error(`it took over ${seconds} s`),
        signal,
        work,
      )
    if (hook.type === 'prompt') return inTime(until => askModel(context, hook, given, agent, until))

    const isHere = hook.type === 'command' || loopback.test(new URL(hook.url).hostname)
    const input = isHere ? await this.withTranscript(given, agent) : given
    if (hook.type === 'http')
      return answerOf(event, await inTime(until => post(context, hook, input, until)))

    const { worktree } = agent.traits
    const place = worktree && {
      cwd: rebased(folderOf(hook, context.use(Workspace)), worktree.project, worktree.top),
      isIsolated: true,
    }
    const run = async (path?: string): Promise<Answer> => {
      const variables = { ...hook.variables, ...(path && { CLAUDE_ENV_FILE: path }) }
      return answerOf(
        event,
        await runProcess(context, { ...hook, ...place, variables }, input, seconds, signal),
      )
    }
    if (event !== 'SessionStart' && event !== 'CwdChanged') return run()
    this.#envFiles ??= new EnvFiles(context)
    return this.#envFiles.around(hook, run)
  }
}

async function refuseAllow({ event, origin, matcher }: Hook, agent: Agent): Promise<false> {
  const message = `The "allow" of a ${event} hook in ${origin} does not count, since its matcher "${matcher}" does not name the tool exactly.`
  agent.emit({ type: 'diagnostic', level: 'warning', code: 'hook_adjusted', message })
  return false
}

function unfinished(reason: string): Answer {
  return { failure: { type: 'unfinished', reason } }
}

/** Tells the client what is meant for it, and applies `onFailure`. */
function reported(hook: Hook, answer: Answer, agent: Agent): Answer {
  const { event, origin } = hook
  for (const text of [answer.message, unblockable.includes(event) && answer.block])
    if (text) agent.emit({ type: 'hook.message', event, text })
  const warn = (code: string, what: string): void => {
    const message = `The ${event} hook \`${labelOf(hook)}\` in ${origin} ${what}`
    agent.emit({ type: 'diagnostic', level: 'warning', code, message })
  }
  if (answer.mistake) warn('hook_adjusted', `was obeyed, but ${answer.mistake}`)
  if (answer.failure) warn('hook_failed', `failed: ${answer.failure.reason}`)
  return afterFailure(hook, answer)
}

function afterFailure({ id, event, origin, onFailure }: Hook, answer: Answer): Answer {
  const { failure, decision } = answer
  if (!failure || onFailure === 'continue') return answer
  // The command stays out of what the model reads, since it may hold a key.
  const reason = `A ${event} hook in ${origin} failed: ${failure.reason}`
  if (onFailure === 'block') {
    const output = answer.output ?? '[The call ran. A hook failed, so its output is withheld.]'
    return { ...answer, block: answer.block ?? reason, ...(event === 'PostToolUse' && { output }) }
  }
  if (decision === 'deny' || decision === 'defer' || !leavesUnchecked(event, failure)) return answer
  return { ...answer, decision: 'ask', reason, failedHook: id }
}

/** Most hooks on a prompt only add context, so one that ran and complained holds nothing up. */
function leavesUnchecked(event: HookEvent, { type }: Failure): boolean {
  return isGuard(event) ? type !== 'silent' : event === 'UserPromptSubmit' && type === 'unfinished'
}

/** How the turn ends, if a hook said `continue: false`. */
export function endingOf(answers: readonly Answer[]): Ending | undefined {
  const reason = joined(answers, 'stop')
  if (!reason) return undefined
  const message = `A hook ended the turn: ${reason}`
  return { status: 'refused', error: { code: 'hook_stopped', message } }
}

/** Keeps words for an agent's next step. */
export function keepNote(agent: Agent, text: string | undefined): void {
  if (text) agent.state(notes).push(text)
}

/** Forgets what was kept. */
export function dropNotes(agent: Agent): void {
  agent.state(notes).length = 0
}

/** Appends what was kept. */
export function deliverNotes(agent: Agent): Promise<void> | undefined {
  const texts = agent.state(notes).splice(0)
  if (texts.length === 0) return undefined
  return appendNote(agent, 'command-hooks', texts.join('\n\n')).then(() => {})
}
