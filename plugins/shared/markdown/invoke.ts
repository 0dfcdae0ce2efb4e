import type { ActiveAgent, Call, SessionContext } from 'taploop'
import { Models } from '../../contracts/models.ts'
import { Permissions } from '../../contracts/permissions.ts'
import { Settings } from '../../contracts/settings.ts'
import { matchesWildcard } from '../permissions/wildcard.ts'
import { askingConsent } from './consent.ts'
import { expand } from './expand.ts'
import type { PromptFile } from './prompt-file.ts'

/** Puts a file's limits, pre-approvals and model in force, and returns its text. */
export type Invoke = (
  file: PromptFile,
  args: string,
  agent: ActiveAgent,
  call?: Call,
) => Promise<string>

const preference = (): { turnId?: string; model?: string } => ({})

/** How one session uses skills or commands. `consentTool` names the call that shows a list. */
export function invoking(context: SessionContext, consentTool: string): Invoke {
  const { hooks, session, use, optional, agent: main } = context
  const consent = askingConsent(context, consentTool)
  /** Each file in force, with the function that takes its rules away. */
  const allowing = new Map<PromptFile, () => void>()
  const denying = new Map<PromptFile, () => void>()
  let turnHasEnded = false

  const release = (held: Map<PromptFile, () => void>): void => {
    for (const remove of held.values()) remove()
    held.clear()
  }
  hooks.event.tap('turn', ({ type, agentId }) => {
    if (type === 'turn.ended' && agentId === main.id) turnHasEnded = true
  })
  hooks.record.tap('release', entry => {
    if (entry.agentId !== main.id) return
    const spoke = entry.type === 'message' && entry.message.role === 'user' && !entry.message.source
    if (!spoke && !(entry.type === 'splice' && /^(clear|rewind)$/.test(entry.reason ?? ''))) return
    release(allowing)
    // A message that only steers the running turn does not lift its limits.
    if (turnHasEnded) release(denying)
  })

  // A deny rule for a whole tool would change the tool list, and so cost the prompt cache.
  hooks.guard.tap('disallowed-tools', ({ name }) => {
    for (const file of denying.keys()) {
      // A gate without modes reads no rules, so there the whole tool goes.
      const whole = file.disallowed.filter(item => !item.specifier || !use(Permissions).modes)
      const covers = (each: string): boolean =>
        [each, `${each}__*`].some(pattern =>
          matchesWildcard(pattern.toLowerCase(), name.toLowerCase()),
        )
      if (whole.some(({ names }) => names.some(covers)))
        return { deny: `${file.name} does not allow ${name}. Go on without it.` }
    }
    return undefined
  })

  hooks.request.tap('preferred-model', (prompt, agent) => {
    const { turnId, model } = agent.state(preference)
    return turnId === agent.turnId ? { ...prompt, model } : prompt
  })

  function restrict(file: PromptFile): void {
    if (file.disallowed.length === 0) return
    turnHasEnded = false
    if (denying.has(file)) return
    const deny = file.disallowed.flatMap(({ names, specifier }) =>
      specifier ? names.map(name => `${name}(${specifier})`) : [],
    )
    denying.set(file, use(Permissions).addRules({ deny, origin: file.name }))
  }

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

  function prefer({ name, model: wanted }: PromptFile, agent: ActiveAgent): void {
    if (wanted === undefined || wanted === 'inherit') return
    const names = optional(Models)?.names ?? []
    const model = wanted === 'haiku' && !names.includes(wanted) ? 'quick' : wanted
    if (names.includes(model))
      Object.assign(agent.state(preference), { turnId: agent.turnId, model })
    else {
      const message = `No model is configured as "${model}", so ${name} runs on the current one.`
      agent.emit({ type: 'diagnostic', level: 'info', code: 'model_unavailable', message })
    }
  }

  return async (file, args, agent, call) => {
    restrict(file)
    await preApprove(file, agent, call)
    prefer(file, agent)
    const variables = { ...file.variables, CLAUDE_SESSION_ID: session.id }
    const noShell = optional(Settings)?.files.find(each => each.values.disableSkillShellExecution)
    return expand({ ...file, variables }, args, agent, noShell?.path)
  }
}
