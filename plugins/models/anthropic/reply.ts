import type { Anthropic } from '@anthropic-ai/sdk'
import { type Delta, noUsage, type Reply, type Usage } from 'taploop'
import type { SearchReport } from 'taploop/kit'
import type { Assembler } from 'taploop/kit/models'
import { callPart, ModelError, textPart } from 'taploop/kit/models'

/** A block as it was opened, and what has been streamed into it. */
interface Block {
  readonly start: Anthropic.ContentBlock
  text: string
  signature: string
}

const stops = new Map<unknown, Reply['stop']>([
  ['max_tokens', 'length'],
  ['model_context_window_exceeded', 'length'],
  ['refusal', 'refusal'],
])

/** Builds a reply from the events of a Messages stream. Unknown events and blocks are skipped. */
export class MessageAssembler implements Assembler<Anthropic.RawMessageStreamEvent> {
  finished = false
  readonly #blocks = new Map<number, Block>()
  #reason: string | null = null
  #usage: Usage | undefined
  #explanation: string | undefined
  #searches = 0
  readonly #isSearch: boolean

  constructor(isSearch: boolean) {
    this.#isSearch = isSearch
  }

  take(event: Anthropic.RawMessageStreamEvent): readonly Delta[] {
    if (event.type === 'content_block_start') return this.#open(event.index, event.content_block)
    if (event.type === 'content_block_delta') return this.#extend(event.index, event.delta)
    if (event.type === 'message_start') this.#count(event.message.usage)
    else if (event.type === 'message_stop') this.finished = true
    else if (event.type === 'message_delta') {
      this.#reason = event.delta.stop_reason ?? this.#reason
      const { explanation, category } = event.delta.stop_details ?? {}
      this.#explanation = explanation || (category && `Category: ${category}.`) || this.#explanation
      this.#count(event.usage)
    }
    return []
  }

  reply(): Reply {
    if (this.#reason === 'schema_enforcement_failed')
      throw new ModelError('server_error', 'The server could not finish a valid reply. Try again.')
    // Going on from either needs blocks that are not kept, so the whole reply is asked for again.
    // A search has been paid for by then, and what it found is worth keeping.
    if ((this.#reason === 'pause_turn' && !this.#isSearch) || this.#reason === 'server_timeout')
      throw new ModelError(
        'stream_cut',
        `The server stopped in mid-reply (${this.#reason}). Try again.`,
      )
    const stop = stops.get(this.#reason) ?? 'end'
    const content = [...this.#blocks.values()].flatMap((block, index) =>
      partsOf(block, stop === 'length' && index === this.#blocks.size - 1),
    )
    return {
      role: 'assistant',
      content,
      stop,
      ...(this.#usage && { usage: this.#usage }),
      ...(stop === 'refusal' && this.#explanation && { explanation: this.#explanation }),
      ...(this.#isSearch && { search: this.#searchReport() }),
    }
  }

  #searchReport(): SearchReport {
    const results = [...this.#blocks.values()]
      .flatMap(({ start }) => (start.type === 'web_search_tool_result' ? [start.content] : []))
      .flat()
    const failure = results.find(result => 'error_code' in result)?.error_code
    const sources = results
      .filter(result => 'url' in result)
      .map(({ url, title }) => ({ url, title }))
    return { count: this.#searches, sources, ...(failure && { failure }) }
  }

  /** Gateways may put a block's whole content into its opening. */
  #open(index: number, start: Anthropic.ContentBlock): Delta[] {
    const signature = (start.type === 'thinking' && start.signature) || ''
    const block = { start, text: '', signature }
    this.#blocks.set(index, block)
    if (start.type === 'text') return grow(block, 'text', start.text)
    return start.type === 'thinking' ? grow(block, 'thinking', start.thinking) : []
  }

  #extend(index: number, delta: Anthropic.RawContentBlockDelta): Delta[] {
    const block = this.#blocks.get(index)
    if (!block) throw new SyntaxError('A delta came for a block that was never opened.')
    if (delta.type === 'text_delta') return grow(block, 'text', delta.text)
    if (delta.type === 'thinking_delta') return grow(block, 'thinking', delta.thinking)
    if (delta.type === 'input_json_delta') block.text += delta.partial_json ?? ''
    else if (delta.type === 'signature_delta') block.signature = delta.signature
    return []
  }

  /** Counts are running totals, and one that is null stays as it was. */
  #count(usage: Anthropic.Usage | Anthropic.MessageDeltaUsage | undefined): void {
    if (!usage) return
    this.#searches = usage.server_tool_use?.web_search_requests ?? this.#searches
    const before = this.#usage ?? noUsage
    this.#usage = {
      inputTokens: usage.input_tokens ?? before.inputTokens,
      cacheReadTokens: usage.cache_read_input_tokens ?? before.cacheReadTokens,
      cacheWriteTokens: usage.cache_creation_input_tokens ?? before.cacheWriteTokens,
      outputTokens: usage.output_tokens ?? before.outputTokens,
    }
  }
}

function grow(block: Block, type: 'text' | 'thinking', text: string | undefined): Delta[] {
  if (!text) return []
  block.text += text
  return [{ type, text }]
}

function partsOf({ start, text, signature }: Block, cutOff: boolean): Reply['content'] {
  switch (start.type) {
    case 'text':
      return /\S/.test(text) ? [textPart(text)] : []
    case 'thinking':
      return [{ type: 'reasoning', text, ...(signature && { native: { signature } }) }]
    case 'redacted_thinking':
      return [{ type: 'reasoning', text: '', native: { redacted: start.data } }]
    case 'tool_use': {
      const whole = Object.keys(start.input ?? {}).length > 0 ? JSON.stringify(start.input) : ''
      return [callPart(start.id ?? '', start.name ?? '', text || whole, cutOff)]
    }
    default:
      return []
  }
}
