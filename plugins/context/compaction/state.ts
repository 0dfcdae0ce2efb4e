import type { ActiveAgent, Agent, Message } from 'taploop'
import type { CompactionReport, Measured } from 'taploop/kit'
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

/** What compaction keeps for one agent. A resume brings back only `cutShort` and `refusals`. */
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
  /** The summary that its turn's end cut short, until a splice. */
  cutShort?: Draft
  /** How many steps in a row were refused as a bad request. */
  refusals: number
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

const nothing: State['restored'] = new Set()

const create = (): State => ({
  frame: { system: [], tools: [] },
  restored: nothing,
  refusals: 0,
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
