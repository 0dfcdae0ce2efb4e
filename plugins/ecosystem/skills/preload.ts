import { randomUUID } from 'node:crypto'
import { type ActiveAgent, messageOf, type SessionContext } from 'taploop'
import { appendNote, Permissions } from 'taploop/kit'
import type { Offer } from './offer.ts'
import { demandSkill } from './tool.ts'

const preloading = (): { isDone?: boolean } => ({})

/** Gives a sub-agent the skills that its kind names, as far as the gate would let it load them. */
export async function preloadSkills(
  { use }: SessionContext,
  offer: Offer | undefined,
  agent: ActiveAgent,
): Promise<void> {
  async function preload(name: string): Promise<void> {
    const skill = demandSkill(offer?.all ?? [], name)
    const call = { id: randomUUID(), name: 'Skill', input: { skill: skill.name } }
    const denial = await use(Permissions).request?.(
      { kind: 'skill', name: skill.name },
      { call, agent, signal: agent.signal },
    )
    if (denial) throw new Error(denial.deny)
    if (offer) await appendNote(agent, 'skills', await offer.load(skill, '', agent))
  }

  // One that goes on has them from its first run.
  if (agent.state(preloading).isDone || agent.traits.formerIds?.length) return
  agent.state(preloading).isDone = true
  for (const name of agent.traits.skills ?? [])
    await preload(name).catch(error => {
      agent.signal.throwIfAborted()
      const message = `The agent ${agent.traits.agentType} starts without the skill ${name}: ${messageOf(error)}`
      agent.emit({ type: 'diagnostic', level: 'warning', code: 'skill_skipped', message })
    })
}
