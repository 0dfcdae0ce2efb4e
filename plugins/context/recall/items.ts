import { type Call, type Content, callsOf, type Entry, type Json, type Result } from 'taploop'

/** One thing that an agent was told, said, called or got back. */
export interface Item {
  /** The entry's `seq`, and the item's place in that entry. */
  readonly id: string
  readonly seq: number
  readonly kind: 'user' | 'reply' | 'call' | 'result'
  readonly content: readonly Content[]
  /** For a call, and for its result. */
  readonly call?: PastCall
}

/** A call, with what the gate needs to judge it again. */
export interface PastCall extends Call {
  readonly seq: number
  /** Where the agent's shell was, if it has run a command. */
  folder?: string
  result?: Result
  resultItem?: Item
}

/** An agent's past: what its entries hold, in order. */
export class Past {
  readonly items: Item[] = []
  readonly calls = new Map<string, PastCall>()

  /** `folder` is where the agent's shell was before this entry. */
  take(entry: Entry, folder: string | undefined): void {
    const { seq } = entry
    const start = this.items.length
    const add = (kind: Item['kind'], content: readonly Content[], call?: PastCall): Item => {
      const item = { id: `${seq}.${this.items.length - start}`, seq, kind, content, call }
      this.items.push(item)
      return item
    }
    if (entry.type === 'result') {
      const call = this.calls.get(entry.result.callId)
      if (!call) return
      call.folder = folder
      call.result = entry.result
      call.resultItem = add('result', entry.result.content, call)
    }
    if (entry.type !== 'message') return
    const { message } = entry
    if (message.role === 'user') {
      if (message.source === undefined) add('user', message.content)
      return
    }
    for (const part of message.content)
      if (part.type !== 'call' && part.text) add('reply', [{ type: 'text', text: part.text }])
    for (const { id, name, input } of callsOf(message)) {
      const call = { id, name, input, seq, folder }
      this.calls.set(id, call)
      add('call', [{ type: 'text', text: plainText(input) }], call)
    }
  }
}

/** JSON with its strings as they are, since escapes would join words and hide line breaks. */
export function plainText(value: Json | undefined): string {
  if (typeof value !== 'object' || value === null) return String(value)
  if (Array.isArray(value)) return value.map(plainText).join('\n')
  return Object.entries(value)
    .map(([key, field]) => `${key}: ${plainText(field)}`)
    .join('\n')
}
