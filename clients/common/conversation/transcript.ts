import type { Content } from 'taploop'
import type { TranscriptEvent } from 'taploop/plugins'
import { clip, limits, startOf, viewOf, wordsOf } from '../wording/index.ts'
import { endedItem, withCall, withOutput } from './calls.ts'
import { add, addDelta, endReply, noticeItem, remark } from './items.ts'
import { noticeOf } from './notices.ts'
import type { Transcript, UserItem } from './types.ts'

/** A transcript of nothing. Each field is there, so that it can be spread over another. */
export function emptyTranscript(
  from: Pick<Transcript, 'cwd' | 'maxItems' | 'nextKey'>,
): Transcript {
  const { cwd, maxItems, nextKey } = from
  const unset = { turn: undefined, turnId: undefined, held: undefined, earlier: undefined }
  return { cwd, maxItems, nextKey, items: [], agentNames: {}, isTyped: undefined, ...unset }
}

/** The transcript after an event, whether that is live or from a page of the log. */
export function transcribe(state: Transcript, event: TranscriptEvent): Transcript {
  const next = event.agentId === 'main' ? ofMain(state, event) : ofSubagent(state, event)
  const [told, said] = [noticeOf(event), responseOf(event)]
  if (said) return remark(next, { type: 'user', text: clip(said), isResponse: true })
  return told ? remark(next, noticeItem(...told)) : next
}

export function userItem(content: readonly Content[], id?: string): UserItem {
  const texts = content.filter(part => part.type === 'text')
  const images = content.filter(part => part.type === 'image')
  const context = texts.findIndex(part => part.literal)
  return {
    type: 'user',
    text: clip(wordsOf(texts)),
    ...(context > 0 && { typed: wordsOf(texts.slice(0, context)).length }),
    ...(images.length > 0 && { images }),
    ...(id && { id }),
  }
}

/** What the person wrote or chose in answer to a request. */
export function responseOf(event: TranscriptEvent): string | undefined {
  if (event.type === 'question.resolved') {
    const answers = event.outcome === 'answered' ? event.answers : []
    return answers
      .map(({ selected = [], text }) => selected.concat(text || []).join(', '))
      .join('\n')
  }
  const isAnswer = /^(approval|plan|ui)\.resolved$/.test(event.type)
  return isAnswer && 'feedback' in event ? event.feedback : undefined
}

function ofMain(state: Transcript, event: TranscriptEvent): Transcript {
  const { turn = { spoke: false } } = state
  switch (event.type) {
    case 'turn.started':
      return { ...endReply(state), turn: { spoke: false }, turnId: event.turnId }
    case 'input.delivered': {
      const { ids, contents = [] } = event
      return contents.map((each, at) => userItem(each, ids[at])).reduce(add, endReply(state))
    }
    case 'text.delta':
      return addDelta({ ...state, turn: { spoke: true } }, 'text', event.text)
    case 'thinking.delta':
      return addDelta(state, 'thinking', event.text)
    case 'reply.withdrawn':
      return endReply(state, 'withdrawn')
    case 'usage':
      return event.purpose === 'step' ? endReply(state) : state
    case 'shell.typed':
      return { ...state, isTyped: true }
    case 'approval.requested':
    case 'tool.started':
    case 'tool.ended':
      return withCall(state, event)
    case 'tool.output':
      return withOutput(state, event.callId, event.text)
    case 'compaction.started':
      return { ...state, turn: { ...turn, compacting: true } }
    case 'compaction.ended': {
      const { trigger, method, before, after } = event
      const next = { ...state, turn: state.turn && { spoke: turn.spoke } }
      // The answer of `/compact` says the same.
      if (method === 'none' || trigger === 'manual') return next
      return remark(next, { type: 'compaction', method, before, after })
    }
    case 'turn.ended': {
      const ended = endReply({ ...state, turn: undefined, isTyped: undefined })
      // A model's text always comes in deltas, so this is a command's.
      if (turn.spoke || event.text.trim() === '') return ended
      return add(ended, { type: 'answer', text: clip(event.text, limits.speech) })
    }
    default:
      return state
  }
}

/** Of a sub-agent's work, only its changes to files stay. */
function ofSubagent(state: Transcript, event: TranscriptEvent): Transcript {
  const { agentNames } = state
  if (event.type === 'subagent.started')
    return { ...state, agentNames: { ...agentNames, [event.agentId]: startOf(event.description) } }
  if (event.type !== 'tool.ended') return state
  if (!event.result.details?.diff && viewOf(event.result)?.type !== 'diff') return state
  const agent = agentNames[event.agentId] ?? 'sub-agent'
  return remark(state, { ...endedItem(event, state.cwd), agent })
}
