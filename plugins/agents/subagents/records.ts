import type { Entries, JsonObject } from 'taploop'
import { defineState, head } from 'taploop/kit'

/** What it takes to have a sub-agent go on. */
export interface Member {
  readonly name: string
  readonly key: string
  readonly description: string
  /** The input of `Agent` that holds for all its runs, such as its kind. */
  readonly settings: JsonObject
  /** The id of the agent of each run, and of the task of each in the background. */
  readonly agentIds: readonly string[]
  readonly taskIds: readonly string[]
}

declare module 'taploop' {
  interface Entries {
    /** A sub-agent has begun, or gone on. */
    'subagent.recorded': { readonly member: Member }
    /** A message waits for the next step of the agent named `to`. */
    'subagent.sent': { readonly from: string; readonly to: string; readonly text: string }
    /** That agent has in its history the messages up to the entry numbered `through`. */
    'subagent.read': { readonly to: string; readonly through: number }
  }
}

interface Records {
  /** The one that ran last comes last. */
  readonly members: readonly Member[]
  readonly unread: readonly (Entries['subagent.sent'] & { readonly seq: number })[]
  /** The entry of the user's last message, once there are sub-agents. */
  readonly userSeq?: number
}

const maxMembers = 500

/** The conversation's sub-agents and their messages, as the main agent's entries have them. */
export const records = defineState<Records>({
  initial: { members: [], unread: [] },
  reduce: {
    'subagent.recorded'(value, { member }) {
      const others = value.members.filter(({ name }) => name !== member.name)
      return { ...value, members: [...others, member].slice(-maxMembers) }
    },
    'subagent.sent': (value, entry) => ({ ...value, unread: [...value.unread, entry] }),
    'subagent.read': (value, entry) => ({
      ...value,
      unread: value.unread.filter(({ to, seq }) => to !== entry.to || seq > entry.through),
    }),
    message(value, { message, seq }) {
      const isUsers = message.role === 'user' && !message.source
      return isUsers && value.members.length > 0 ? { ...value, userSeq: seq } : value
    },
  },
})

/** A description as a name. Names are compared in this form, so either finds the agent. */
export function nameFrom(description: string): string {
  const words = description
    .normalize()
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu)
  return head(words?.join('-') ?? 'agent', 40).replace(/-$/, '')
}

/** Names under which a sub-agent would pass for somebody else. */
const reserved = /^(main|user|all|system|task(-\d+)?)$/

/** A name that none of these has. */
export function freeName(description: string, members: readonly Member[]): string {
  const taken = new Set(members.map(({ name }) => name))
  const base = nameFrom(description).replace(reserved, 'agent-$&')
  let name = base
  for (let count = 2; taken.has(name); count++) name = `${base}-${count}`
  return name
}

/** The one that has this name or description, or has had this id as an agent or a task. */
export function findMember(wanted: string, members: readonly Member[]): Member | undefined {
  const name = nameFrom(wanted)
  return (
    members.find(each => [each.name, ...each.agentIds, ...each.taskIds].includes(wanted)) ??
    members.find(each => each.name === name)
  )
}
