import { type ActiveAgent, type Call, type SessionContext, textOf } from 'taploop'
import { type Effort, Models, Permissions, Tools } from 'taploop/kit'
import { askingConsent } from './consent.ts'
import { expand } from './expand.ts'
import type { PromptFile } from './prompt-file.ts'
import { endsUse, type Restrictions, release } from './restrictions.ts'

/** How a file is used. */
export interface Use {
  readonly args: string
  readonly agent: ActiveAgent
  /** The call that has asked for it, if the model has. */
  readonly call?: Call
}

/**
 * Puts a file's limits, pre-approvals and model in force. Gives its text, which `frame` may add to,
 * or the `answer` of the sub-agent that has followed it.
 */
export type Invoke = (
  file: PromptFile,
  use: Use,
  frame?: (body: string) => string,
) => Promise<{ readonly type: 'text' | 'answer'; readonly text: string }>

const preference = (): { turnId?: string; model?: string; effort?: Effort } => ({})

/** How one session uses skills or commands. `consentTool` names the call that shows a list. */
export function invoking(
  context: SessionContext,
  consentTool: string,
  restrictions: Restrictions,
): Invoke {
  const { hooks, session, use, optional, agent: main } = context
  const consent = askingConsent(context, consentTool)
  /** Each file in force, with the function that takes its rules away. */
  const allowing = new Map<PromptFile, () => void>()

  hooks.appended.tap('release', entry => {
    if (entry.agentId === main.id && endsUse(entry)) release(allowing)
  })

  /** The effort of each fork that is under way, by the text that it was started with. */
  const forks = new Map<string, Effort | undefined>()

  hooks.request.tap('preferred-model', (prompt, agent) => {
    const { turnId, model } = agent.state(preference)
    return turnId === agent.turnId && model ? { ...prompt, model } : prompt
  })

  hooks.model.tap('preferred-effort', (next, agent) => request => {
    const [first] = agent.messages
    const forked = agent.parentId && first?.role === 'user' && forks.get(textOf(first))
    if (forked) setPreference(agent, { effort: forked })
    const { turnId, effort } = agent.state(preference)
    const applies = effort && turnId === agent.turnId && request.purpose === 'step'
    return next(applies ? { ...request, effort } : request)
  })

  async function preApprove(file: PromptFile, agent: ActiveAgent, call?: Call): Promise<void> {
    const { name, allowed } = file
    if (allowed.length === 0 || allowing.has(file)) return
    if (await consent(file, agent, call)) {
      agent.signal.throwIfAborted()
      if (allowing.has(file)) return
      allowing.set(file, use(Permissions).addRules({ allow: allowed, origin: name }))
    } else {
      const message = `Nobody has approved the allowed-tools of ${name}, so they have no effect: ${allowed.join(', ')}.`
      agent.emit({ type: 'diagnostic', level: 'info', code: 'tools_not_approved', message })
    }
  }

  function prefer({ name, model: wanted, effort }: PromptFile, agent: ActiveAgent): void {
    if (effort) setPreference(agent, { effort })
    if (wanted === undefined || wanted === 'inherit') return
    const names = optional(Models)?.names ?? []
    const model = wanted === 'haiku' && !names.includes(wanted) ? 'quick' : wanted
    if (names.includes(model)) setPreference(agent, { model })
    else {
      const message = `No model is configured as "${model}", so ${name} runs on the current one.`
      agent.emit({ type: 'diagnostic', level: 'info', code: 'model_unavailable', message })
    }
  }

  /** A sub-agent has a conversation of its own already, and follows the file itself. */
  function canFork({ name, fork }: PromptFile, agent: ActiveAgent): boolean {
    if (!fork || agent.parentId !== undefined) return false
    if (use(Tools).get('Agent', agent)) return true
    const message = `This session has no sub-agents, so ${name} runs in the main conversation.`
    agent.emit({ type: 'diagnostic', level: 'warning', code: 'skill_adjusted', message })
    return false
  }

  async function fork(file: PromptFile, prompt: string, agent: ActiveAgent): Promise<string> {
    const { name, fork: subagent_type = '', model, effort } = file
    const input = { description: name, prompt, subagent_type, ...(model && { model }) }
    forks.set(prompt, effort)
    const result = await agent.run({ name: 'Agent', input }).finally(() => forks.delete(prompt))
    const outcome = result.status === 'ok' ? 'has carried out' : 'did not finish'
    return `A sub-agent ${outcome} ${name}. The user has not seen this:\n\n${textOf(result)}`
  }

  return async (file, { args, agent, call }, frame = body => body) => {
    const body = (await file.readBody?.()) || file.body
    await restrictions.add(file, agent)
    await preApprove(file, agent, call)
    const isFork = canFork(file, agent)
    if (!isFork) prefer(file, agent)
    const variables = { ...file.variables, CLAUDE_SESSION_ID: session.id }
    const text = frame(await expand({ ...file, body, variables }, args, agent, context))
    return isFork ? { type: 'answer', text: await fork(file, text, agent) } : { type: 'text', text }
  }
}

/** It holds for the rest of the turn, with what other files have asked for in it. */
function setPreference(agent: ActiveAgent, wanted: { model?: string; effort?: Effort }): void {
  const state = agent.state(preference)
  if (state.turnId !== agent.turnId) state.model = state.effort = undefined
  Object.assign(state, wanted, { turnId: agent.turnId })
}
