import type { Message } from 'taploop'

/**
 * The messages without what held only under the old prefix: reasoning, the providers' data that
 * goes with it, and usage, which would still be read as the size.
 */
export function withoutReasoning(messages: readonly Message[]): Message[] {
  return messages.flatMap((message): Message | Message[] => {
    if (message.role !== 'assistant') return message
    const { usage: _usage, origin: _origin, ...reply } = message
    const content = reply.content.flatMap(({ native: _native, ...part }) =>
      part.type === 'reasoning' ? [] : part,
    )
    return content.length > 0 ? Object.freeze({ ...reply, content }) : []
  })
}
