import type { ContentBlock, SessionUpdate } from '@agentclientprotocol/sdk'
import type { Call, Content, Entry, Reply } from 'taploop'
import { isRewind } from 'taploop/plugins'
import { displayOf } from '../../common/wording/index.ts'
import { describeResult } from './describe.ts'
import { aside } from './editor.ts'
import { fenced } from './markdown.ts'

/** A conversation from its log, which still has what a compaction took from the history. */
export function replay(entries: readonly Entry[], cwd: string): SessionUpdate[] {
  const calls = new Map<string, Call>()
  return entries.flatMap((entry): SessionUpdate[] => {
    if (entry.agentId !== 'main') return []
    if (entry.type === 'splice') {
      if (isRewind(entry)) return [aside('The conversation was rewound to an earlier message.')]
      return entry.reason === 'clear' ? [aside('The conversation was cleared.')] : []
    }
    if (entry.type === 'result') {
      const call = calls.get(entry.result.callId)
      if (!call || (displayOf(call).shownAs === 'Todos' && entry.result.status === 'ok')) return []
      return [{ sessionUpdate: 'tool_call', ...describeResult(call, entry.result, cwd) }]
    }
    if (entry.type !== 'message') return []
    const { message, seq } = entry
    if (message.role === 'assistant') {
      for (const part of message.content) if (part.type === 'call') calls.set(part.id, part)
      return speechOf(message, seq)
    }
    // Plugins' notes are for the model.
    return (message.source === undefined ? message.content : []).map(part => ({
      sessionUpdate: 'user_message_chunk',
      messageId: String(seq),
      content: blockOf(part),
    }))
  })
}

function speechOf({ content }: Reply, seq: number): SessionUpdate[] {
  return content.flatMap((part): SessionUpdate[] => {
    if (part.type === 'call' || part.text === '') return []
    const text = { type: 'text', text: part.text } as const
    return part.type === 'text'
      ? [{ sessionUpdate: 'agent_message_chunk', messageId: `${seq}`, content: text }]
      : [{ sessionUpdate: 'agent_thought_chunk', messageId: `${seq}-thought`, content: text }]
  })
}

function blockOf(part: Content): ContentBlock {
  if (part.type === 'image') return { type: 'image', mimeType: part.mediaType, data: part.data }
  const isContext = part.literal && part.text.startsWith('<context ')
  return { type: 'text', text: isContext ? `\n${fenced(part.text)}\n` : part.text }
}
