import type { Delta, JsonObject, ReasoningPart, Reply, Usage } from 'taploop'
import type { SearchReport } from 'taploop/kit'
import type { Assembler } from 'taploop/kit/models'
import { ModelError, ThinkSplitter, textPart, usageFrom } from 'taploop/kit/models'
import { CallJoiner, type Fragment } from './calls.ts'

/** A chunk, with the fields that other servers add to OpenAI's. */
interface Chunk {
  readonly usage?: Counts | null
  readonly choices?: readonly {
    readonly delta?: ChunkDelta | null
    readonly finish_reason?: string | null
    readonly native_finish_reason?: string | null
    readonly usage?: Counts | null
  }[]
}

type Source = SearchReport['sources'][number]

interface ChunkDelta {
  readonly content?: string | null | readonly { readonly text?: string }[]
  readonly refusal?: string | null
  readonly reasoning_content?: string | null
  readonly reasoning?: string | null
  readonly reasoning_details?: readonly JsonObject[] | null
  readonly tool_calls?: readonly Fragment[] | null
  readonly annotations?: readonly { readonly url_citation?: Source }[] | null
}

interface Counts {
  readonly prompt_tokens?: number
  readonly completion_tokens?: number
  readonly total_tokens?: number
  readonly completion_tokens_details?: { readonly reasoning_tokens?: number } | null
  readonly cached_tokens?: number
  readonly prompt_cache_hit_tokens?: number
  readonly prompt_tokens_details?: {
    readonly cached_tokens?: number
    readonly cache_write_tokens?: number
  } | null
  readonly cost?: number | null
  readonly is_byok?: boolean
  readonly cost_details?: { readonly upstream_inference_cost?: number | null } | null
}

const stops = new Map<unknown, Reply['stop']>([
  ['length', 'length'],
  ['model_context_window_exceeded', 'length'],
  ['model_length', 'length'],
  ['content_filter', 'refusal'],
  ['sensitive', 'refusal'],
])
const failures =
  /^(error|network_error|abort|insufficient_system_resource|MALFORMED_\w+|function_call_filter.*)$/

/** Builds a reply from the chunks of a Chat Completions stream. */
export class ChunkAssembler implements Assembler<unknown> {
  finished = false
  readonly #calls = new CallJoiner()
  readonly #details: JsonObject[] = []
  readonly #sources: Source[] = []
  readonly #content = new ThinkSplitter()
  #reasoning = ''
  /** The name that reasoning came under. */
  #field: string | undefined
  #stop: Reply['stop'] = 'end'
  #usage: Usage | undefined
  readonly #tellsCost: boolean
  readonly #isSearch: boolean

  /** `tellsCost` says that the server's `cost` is known to be in US dollars. */
  constructor(tellsCost: boolean, isSearch: boolean) {
    this.#isSearch = isSearch
    this.#tellsCost = tellsCost
  }

  take(event: unknown): readonly Delta[] {
    const { choices, usage } = event as Chunk
    const choice = choices?.[0]
    const { delta, finish_reason: reason, native_finish_reason: native } = choice ?? {}
    this.#usage = usageOf(usage ?? choice?.usage, this.#tellsCost) ?? this.#usage
    const failure = [reason, native].find(given => failures.test(given ?? ''))
    if (failure)
      throw new ModelError(
        'server_error',
        `The server abandoned the reply (${failure}). Try again.`,
        { usage: this.#usage },
      )
    if (reason) {
      this.finished = true
      // Gemini adds its own reason after a colon.
      this.#stop = stops.get(reason.split(':')[0]) ?? this.#stop
    }
    return [...(delta ? this.#extend(delta) : []), ...(reason ? this.#end() : [])]
  }

  reply(): Reply {
    // Some servers send no finish reason.
    this.#end()
    const { thought, answer } = this.#content
    const native = {
      field: this.#field,
      ...(this.#details.length > 0 && { details: this.#details }),
    }
    const reasoning: ReasoningPart = { type: 'reasoning', text: this.#reasoning, native }
    const tagged: ReasoningPart = { type: 'reasoning', text: thought, native: { tagged: true } }
    const content = [
      ...(native.field || native.details ? [reasoning] : []),
      ...(thought ? [tagged] : []),
      ...(/\S/.test(answer) ? [textPart(answer)] : []),
      ...this.#calls.parts(this.#stop === 'length'),
    ]
    const usage = this.#usage
    // OpenRouter's `cost` has the fees in it.
    const search = this.#isSearch && { search: { count: 0, sources: this.#sources } }
    return { role: 'assistant', content, stop: this.#stop, ...(usage && { usage }), ...search }
  }

  #end(): Delta[] {
    return this.#content.end(this.#stop !== 'length' && this.#calls.isEmpty)
  }

  #extend(delta: ChunkDelta): Delta[] {
    const deltas: Delta[] = []
    // Some servers send the same text under both names.
    const field = delta.reasoning_content ? 'reasoning_content' : 'reasoning'
    const thought = delta[field]
    if (thought) {
      this.#field ??= field
      this.#reasoning += thought
      deltas.push({ type: 'thinking', text: thought })
    }
    const { content, refusal } = delta
    const said = typeof content === 'string' ? content : content?.map(part => part.text).join('')
    const text = said || refusal
    if (refusal) this.#stop = 'refusal'
    if (text) deltas.push(...this.#content.take(text))
    for (const detail of delta.reasoning_details ?? []) mergeDetail(this.#details, detail)
    for (const { url_citation: cited } of delta.annotations ?? [])
      if (cited) this.#sources.push({ url: cited.url, title: cited.title })
    for (const fragment of delta.tool_calls ?? []) this.#calls.take(fragment)
    return deltas
  }
}

/** OpenRouter streams a block of reasoning in pieces, and wants it back whole. */
function mergeDetail(details: JsonObject[], piece: JsonObject): void {
  const last = details.at(-1)
  const field = piece.type === 'reasoning.summary' ? 'summary' : 'text'
  const continues = last && last.type === piece.type && last.index === piece.index
  if (!continues || piece.type === 'reasoning.encrypted') details.push(piece)
  else {
    const given = Object.fromEntries(Object.entries(piece).filter(([, value]) => value))
    const text = `${last[field] ?? ''}${piece[field] ?? ''}`
    details[details.length - 1] = { ...last, ...given, [field]: text }
  }
}

function usageOf(counts: Counts | null | undefined, tellsCost: boolean): Usage | undefined {
  if (!counts) return undefined
  const details = counts.prompt_tokens_details
  const usage = usageFrom({
    input: counts.prompt_tokens,
    output: counts.completion_tokens,
    total: counts.total_tokens,
    reasoning: counts.completion_tokens_details?.reasoning_tokens,
    cacheRead: details?.cached_tokens || counts.prompt_cache_hit_tokens || counts.cached_tokens,
    cacheWrite: details?.cache_write_tokens,
  })
  return usage && { ...usage, ...(tellsCost && chargeOf(counts)) }
}

/** With the user's own key for the provider behind it, OpenRouter's `cost` is only its fee. */
function chargeOf({ cost, is_byok, cost_details }: Counts): Pick<Usage, 'cost'> {
  const upstream = is_byok ? cost_details?.upstream_inference_cost : 0
  return typeof cost === 'number' && typeof upstream === 'number' ? { cost: cost + upstream } : {}
}
