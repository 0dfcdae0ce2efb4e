import type * as Responses from 'openai/resources/responses/responses'
import type { Delta, JsonObject, Reply, Usage } from 'taploop'
import type { SearchReport } from 'taploop/kit'
import type { Assembler, Endpoint, ModelError } from 'taploop/kit/models'
import { callPart, refusalError, usageFrom } from 'taploop/kit/models'
import { messageItem } from './request.ts'

/** An output item as it was last seen whole, and the text that has been streamed into it. */
interface Draft {
  item: Responses.ResponseOutputItem
  done: boolean
  text: string
}

/** The codes of failures that the same request would meet again. */
const permanent = /^invalid_|image|policy|mismatch/

/** Builds a reply from the events of a Responses stream. Unknown events and items are skipped. */
export class ItemAssembler implements Assembler<Responses.ResponseStreamEvent> {
  finished = false
  readonly #endpoint: Endpoint
  readonly #drafts = new Map<number, Draft>()
  #stop: Reply['stop'] = 'end'
  #usage: Usage | undefined
  #hasThought = false
  readonly #isSearch: boolean

  constructor(endpoint: Endpoint, isSearch: boolean) {
    this.#isSearch = isSearch
    this.#endpoint = endpoint
  }

  take(event: Responses.ResponseStreamEvent): readonly Delta[] {
    switch (event.type) {
      case 'response.output_item.added':
        this.#drafts.set(event.output_index, { item: event.item, done: false, text: '' })
        return []
      case 'response.output_item.done':
        return this.#close(event.output_index, event.item)
      case 'response.reasoning_summary_part.added':
        return this.#hasThought ? [{ type: 'thinking', text: '\n\n' }] : []
      case 'response.reasoning_summary_text.delta':
      case 'response.reasoning_text.delta':
      case 'response.output_text.delta':
      case 'response.refusal.delta':
        return this.#grow(event.output_index, event.delta)
      case 'response.completed':
      case 'response.incomplete':
        return this.#finish(event.response, event.type === 'response.incomplete')
      case 'response.failed':
        throw this.#failure(event.response.error ?? { code: null, message: 'The reply failed.' })
      case 'error':
        throw this.#failure(event)
      default:
        return []
    }
  }

  reply(): Reply {
    const drafts = [...this.#drafts.values()]
    const refused = drafts.some(
      ({ item }) => item.type === 'message' && item.content?.some(({ type }) => type === 'refusal'),
    )
    const stop = refused ? 'refusal' : this.#stop
    const content = drafts.flatMap((draft, index) =>
      partsOf(draft, stop === 'length' && index === drafts.length - 1),
    )
    const search = this.#isSearch && { search: searchReport(drafts.map(({ item }) => item)) }
    return {
      role: 'assistant',
      content,
      stop,
      ...(this.#usage && { usage: this.#usage }),
      ...search,
    }
  }

  #grow(index: number, text: string): Delta[] {
    const draft = this.#drafts.get(index)
    if (!draft) throw new SyntaxError('A delta came for an item that was never added.')
    if (!text) return []
    draft.text += text
    const isThought = draft.item.type === 'reasoning'
    this.#hasThought ||= isThought
    return [{ type: isThought ? 'thinking' : 'text', text }]
  }

  /** The finished item is what counts: gateways may stream nothing before it. */
  #close(index: number, item: Draft['item']): Delta[] {
    const streamed = this.#drafts.get(index)?.text
    const text = wordsOf(item)
    this.#drafts.set(index, { item, done: true, text: streamed ? text || streamed : '' })
    return streamed ? [] : this.#grow(index, text)
  }

  #finish(response: Responses.Response, incomplete: boolean): Delta[] {
    this.finished = true
    this.#usage = usageOf(response.usage)
    if (incomplete || response.status === 'incomplete')
      this.#stop = response.incomplete_details?.reason === 'content_filter' ? 'refusal' : 'length'
    // Azure may give the encrypted content only here.
    for (const { item } of this.#drafts.values()) {
      const last = response.output?.find(({ id }) => id === item.id)
      if (item.type === 'reasoning' && last?.type === 'reasoning')
        item.encrypted_content ||= last.encrypted_content
    }
    return []
  }

  #failure({ code, message }: { code: string | null; message: string }): ModelError {
    const type = permanent.test(code ?? '') ? 'invalid_request_error' : undefined
    return refusalError({ body: { code, message, type } }, this.#endpoint)
  }
}

/** Only a search has a fee, and not the opening of a page. Only a cited source has a title. */
function searchReport(items: readonly Draft['item'][]): SearchReport {
  const calls = items.filter(item => item.type === 'web_search_call')
  const searches = calls.flatMap(({ action, status }) =>
    action?.type === 'search' && status === 'completed' ? action : [],
  )
  const cited = items
    .flatMap(item => (item.type === 'message' ? (item.content ?? []) : []))
    .flatMap(part => (part.type === 'output_text' ? (part.annotations ?? []) : []))
    .flatMap(note => (note.type === 'url_citation' ? { url: note.url, title: note.title } : []))
  const found = searches
    .flatMap(({ sources }) => sources ?? [])
    .flatMap(({ url }) => (url ? { url } : []))
  const failed = calls.some(({ status }) => status === 'failed')
  return {
    count: searches.length,
    sources: [...cited, ...found],
    ...(failed && { failure: 'failed' }),
  }
}

function wordsOf(item: Draft['item']): string {
  if (item.type === 'message')
    return (item.content ?? []).map(part => ('text' in part ? part.text : part.refusal)).join('')
  if (item.type !== 'reasoning') return ''
  const parts = item.summary?.length ? item.summary : (item.content ?? [])
  return parts.map(({ text }) => text).join('\n\n')
}

/** Only an item that was finished keeps its id, without which nothing is replayed. */
function partsOf({ item, done, text }: Draft, cutOff: boolean): Reply['content'] {
  const finished = done && !('status' in item && item.status === 'incomplete')
  const id = finished && /^[\w-]{1,64}$/.test(item.id ?? '') ? item.id : undefined
  switch (item.type) {
    case 'reasoning': {
      const { type, encrypted_content } = item
      const summary = (item.summary ?? []).map(({ type, text }) => ({ type, text }))
      const native = id && encrypted_content ? { type, id, summary, encrypted_content } : undefined
      return [{ type, text, ...(native && { native }) }]
    }
    case 'message': {
      const native: JsonObject = { id, phase: item.phase ?? undefined }
      if (/\S/.test(text)) return [{ type: 'text', text, native }]
      // A blank message is kept out of sight: the reasoning before it cannot go back without it.
      return id ? [{ type: 'reasoning', text: '', native: messageItem(text, native) }] : []
    }
    case 'function_call':
    case 'custom_tool_call': {
      const isCustom = item.type === 'custom_tool_call'
      const given = isCustom ? JSON.stringify({ input: item.input ?? '' }) : item.arguments
      // An unfinished call counts as broken off, even if its arguments look whole.
      const json = finished ? (given ?? '') : '{'
      const part = callPart(item.call_id ?? '', item.name ?? '', json, cutOff)
      return [id?.startsWith(isCustom ? 'ctc' : 'fc') ? { ...part, native: { id } } : part]
    }
    default:
      return []
  }
}

function usageOf(counts: Responses.ResponseUsage | undefined): Usage | undefined {
  const cache: Record<string, number> = { ...counts?.input_tokens_details }
  return usageFrom({
    input: counts?.input_tokens,
    output: counts?.output_tokens,
    total: counts?.total_tokens,
    reasoning: counts?.output_tokens_details?.reasoning_tokens,
    cacheRead: cache.cached_tokens,
    cacheWrite: cache.cache_write_tokens,
  })
}
