import type { Agent, Message, SessionContext } from 'taploop'
import { defineSessionValue } from './state.ts'

/** An agent's history with parts left out. A message that is not changed stays itself. */
export type HistoryView = (agent: Agent) => readonly Message[]

const views = defineSessionValue<{
  readonly owner: { readonly active: boolean }
  readonly view: HistoryView
}>({ owner: { active: true }, view: agent => agent.messages })

/** An agent's history as its model gets it: `agent.messages`, less what masking leaves out. */
export function sentMessages(agent: Agent): readonly Message[] {
  const { owner, view } = views.of(agent)
  return owner.active ? view(agent) : agent.messages
}

/** Has `sentMessages` give this view, for the one plugin that sends it. Call this in `apply`. */
export function setHistoryView({ agent, instance }: SessionContext, view: HistoryView): void {
  views.set(agent, { owner: instance, view })
}
