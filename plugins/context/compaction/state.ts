import type { ActiveAgent, Agent, Entry, Message } from 'taploop'
import { type CompactionReport, defineState, type Measured } from 'taploop/kit'
import { isUsers } from './messages.ts'

/** A summary that is not finished. */
export interface Draft {
  /** The summary of the first parts, if any were done. */
  soFar?: string
}

/** A history to put back in place of the first `end` messages. */
export interface Undo extends Pick<CompactionReport, 'trigger' | 'before' | 'after'> {
  readonly messages: readonly Message[]
  readonly end: number
}

/** What compaction keeps for one agent. A resume brings none of it back. */
export interface State {
  /** The last step's prompt, until a splice or the turn's end. */
  measured?: Measured
  /** The last step's system prompt and tools, for a pass that has no step. */
  frame: Omit<Measured['prompt'], 'messages'>
  /** The notes that followed the last pass. The next pass brings new ones. */
  restored: ReadonlySet<Message>
  /** The room for the list of files after the pass in progress. */
  filesTokens?: number
  /** Ends the requests of the latest summary. */
  deadline?: AbortSignal
  /** The summary in progress, if truncation could stand in for it. */
  draft?: Draft
  /** How to take back what the step in progress has dropped. */
  undo?: Undo
  turn: {
    readonly id?: string
    /** The user's words that this turn answers. */
    readonly request?: Message
    /** How many passes in a row have left the window as full as it was. */
    ineffective: number
  }
}

interface Failures {
  /** The summary that its turn's end cut short, until a splice. */
  readonly unfinished?: Draft
  /** How many steps in a row were refused as a bad request. */
  readonly refusals: number
}

/** What the next turn must know of those that went wrong. It may run in another process. */
export const failures = defineState<Failures>({
  initial: { refusals: 0 },
  scope: 'session',
  reduce: {
    'compaction.cut': ({ refusals }, { soFar }) => ({ unfinished: { soFar }, refusals }),
    'compaction.refused': before => ({ ...before, refusals: before.refusals + 1 }),
    splice: ({ refusals }) => ({ refusals }),
    message: (before, { message }) =>
      message.role === 'assistant' && before.refusals > 0 ? { ...before, refusals: 0 } : before,
  },
})

const bare: State['frame'] = { system: [], tools: [] }
const nothing: State['restored'] = new Set()

const create = (): State => ({
  frame: bare,
  restored: nothing,
  turn: { ineffective: 0 },
})

/** This agent's own state. */
export function stateOf(agent: Agent): State {
  return agent.state(create)
}

/** Starts afresh, if this is the first that compaction sees of the turn. */
export function beginTurn(agent: ActiveAgent): void {
  const state = stateOf(agent)
  if (state.turn.id === agent.turnId) return
  state.turn = { id: agent.turnId, request: agent.messages.findLast(isUsers), ineffective: 0 }
}

/** Forgets what held only for the history before a splice. */
export function afterSplice(_splice: Entry, agent: Agent): void {
  Object.assign(stateOf(agent), { measured: undefined, draft: undefined })
}
