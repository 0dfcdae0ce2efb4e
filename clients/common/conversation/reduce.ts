import type { TranscriptEvent } from 'taploop/plugins'
import { startOf } from '../wording/index.ts'
import { itemOf } from './calls.ts'
import { reduceInput } from './input.ts'
import { add } from './items.ts'
import { emptyTranscript, transcribe } from './transcript.ts'
import type { Change, Conversation, Request } from './types.ts'

/** The conversation of a session that nothing is known of yet. */
export function emptyConversation(cwd?: string, maxItems = 500): Conversation {
  const lists = { requests: [], sending: [], returned: [], todos: [], tasks: [], agents: [] }
  const transcript = emptyTranscript({ cwd, maxItems, nextKey: 1 })
  return {
    ...transcript,
    ...lists,
    changes: [],
    queued: [],
    statuses: [],
    loads: 0,
    isReady: false,
  }
}

/** The conversation after a change. It is the same object if nothing that it shows has changed. */
export function reduce(state: Conversation, change: Change): Conversation {
  if (change.type === 'client.refreshed') return { ...state, ...change.fields }
  if (change.type === 'client.added') return { ...state, ...add(state, change.item) }
  if (!('agentId' in change)) return reduceInput(state, change)
  const transcript = transcribe(state, change)
  const next = ofSession(transcript === state ? state : { ...state, ...transcript }, change)
  return change.agentId === 'main' ? reduceInput(next, change) : ofSubagent(next, change)
}

/** What counts whichever agent it comes from. */
function ofSession(state: Conversation, event: TranscriptEvent): Conversation {
  switch (event.type) {
    case 'approval.requested':
    case 'approval.updated':
      return ask(state, { ...event, type: 'approval' })
    case 'ui.requested':
      return ask(state, { ...event, type: 'ui' })
    case 'plan.proposed':
      return ask(state, { ...event, type: 'plan' })
    case 'approval.resolved':
    case 'ui.resolved':
    case 'plan.resolved':
      return { ...state, requests: state.requests.filter(({ id }) => id !== event.id) }
    case 'task.updated': {
      const others = state.tasks.filter(({ id }) => id !== event.task.id)
      return { ...state, tasks: event.task.status === 'running' ? [...others, event.task] : others }
    }
    case 'todos.updated':
      return event.agentId === 'main' ? { ...state, todos: event.todos } : state
    case 'ui.status':
      return { ...state, statuses: event.statuses }
    case 'mode.changed':
      return { ...state, mode: event.mode }
    case 'model.changed': {
      const { name, provider, model, effort } = event
      return { ...state, model: { name, provider, model, effort } }
    }
    default:
      return state
  }
}

function ask(state: Conversation, request: Request): Conversation {
  const index = state.requests.findIndex(({ id }) => id === request.id)
  const requests = index < 0 ? [...state.requests, request] : state.requests.with(index, request)
  return { ...state, requests }
}

function ofSubagent(state: Conversation, event: TranscriptEvent): Conversation {
  const { agentId } = event
  const agent = state.agents.find(each => each.agentId === agentId)
  if (event.type === 'subagent.started' && !agent) {
    const { callId, taskId, cwd, description } = event
    const started = { agentId, callId, taskId, cwd, description: startOf(description), calls: 0 }
    return { ...state, agents: [...state.agents, started] }
  }
  if (event.type === 'subagent.ended')
    return { ...state, agents: state.agents.filter(each => each !== agent) }
  if (event.type === 'tool.started' && agent) {
    const {
      name,
      title = name,
      summary,
    } = itemOf(event.call, agent.cwd ?? state.cwd, event.display)
    const activity = `${title} ${summary}`.trim()
    const next = { ...agent, calls: agent.calls + 1, activity }
    return { ...state, agents: state.agents.map(each => (each === agent ? next : each)) }
  }
  return state
}
