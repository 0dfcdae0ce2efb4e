import type { ActiveAgent, Agent, Call, Hooks, SessionContext, StoredLog } from 'taploop'
import { Tools } from 'taploop/kit'
import type { PromptFile } from './prompt-file.ts'

declare module 'taploop' {
  interface Entries {
    /** A person has seen the `allowed-tools` of a skill or command, and said yes. */
    'tools.approved': { readonly name: string; readonly rules: readonly string[] }
  }
}

/** Whether a person has approved a file's list. `call` may have shown it already. */
export type Consent = (file: PromptFile, agent: ActiveAgent, call?: Call) => Promise<boolean>

const keyOf = (name: unknown, rules: unknown): string => JSON.stringify([name, rules])
const approvedLists = (): Set<string> => new Set()

/** Takes up the lists that were approved before a resume, also in a sub-agent. */
export function recallConsent(hooks: Hooks): void {
  hooks.open.tap('approved', recall)
}

function recall({ entries }: StoredLog, main: Agent): void {
  for (const entry of entries)
    if (entry.type === 'tools.approved')
      main.state(approvedLists).add(keyOf(entry.name, entry.rules))
}

/**
 * Puts lists to a person as the input `allowWithoutAsking` of a call, so that any client that
 * answers approvals shows them. Only an answer counts: no rule, grant or mode stands in for one.
 */
export function askingConsent(context: SessionContext, tool: string): Consent {
  const { hooks, session, use } = context
  const approved = context.agent.state(approvedLists)
  /** By call id, the lists that a person has just said yes to. */
  const answered = new Map<string, string>()

  hooks.event.tap('answered', event => {
    if (event.type !== 'permission.decided' || event.outcome !== 'allow' || !event.decision) return
    const { skill, allowWithoutAsking } = event.call.input
    if (allowWithoutAsking) answered.set(event.call.id, keyOf(skill, allowWithoutAsking))
  })

  /** With no `operations`, the tool always asks. The model is never told of it. */
  async function ask({ name, allowed }: PromptFile, agent: ActiveAgent): Promise<string> {
    const tools = use(Tools)
    if (!tools.get(tool, agent)) {
      tools.unlist(each => each === tool)
      const inputSchema = { type: 'object' }
      tools.register({
        name: tool,
        description: '',
        inputSchema,
        readOnly: true,
        run: () => 'Yes.',
      })
    }
    const input = { skill: name, allowWithoutAsking: allowed, until: 'your next message' }
    return (await agent.run({ name: tool, input })).callId
  }

  return async (file, agent, call) => {
    const key = keyOf(file.name, file.allowed)
    if (!session.interactive) return false
    if (approved.has(key)) return true
    const shown = call !== undefined && answered.get(call.id) === key
    if (!shown && agent.parentId !== undefined) return false
    if (!shown && answered.get(await ask(file, agent)) !== key) return false
    await agent.append({ type: 'tools.approved', name: file.name, rules: file.allowed })
    approved.add(key)
    return true
  }
}
