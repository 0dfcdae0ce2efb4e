import { TaploopError, type Usage } from 'taploop'

/** Why a model request failed. */
export type ModelErrorCode =
  | 'missing_key'
  | 'auth_failed'
  | 'model_not_found'
  | 'wrong_url'
  | 'connection_failed'
  | 'rate_limited'
  | 'quota_spent'
  | 'context_overflow'
  | 'bad_request'
  | 'server_error'
  | 'bad_stream'
  | 'stream_cut'
  | 'empty_reply'
  | 'call_as_text'
  | 'adapter_failed'

/** The part of a request that a server named as its reason to refuse. */
export type Objection =
  'reasoning' | 'image' | 'any_image' | 'effort' | 'output_limit' | 'tool' | 'protocol'

/** What is known of a failure besides its code. */
export interface ModelErrorDetails {
  /** Default: true for the codes that stand for transient errors. */
  readonly retryable?: boolean
  readonly retryAfterMs?: number
  readonly status?: number
  readonly objection?: Objection
  readonly contextWindow?: number
  readonly usage?: Usage
}

const transient: readonly ModelErrorCode[] = [
  'connection_failed',
  'rate_limited',
  'server_error',
  'bad_stream',
  'stream_cut',
  'empty_reply',
  'call_as_text',
]

/** A failed model request. It has no `cause`, since an SDK's error may hold a key. */
export class ModelError extends TaploopError {
  override name = 'ModelError'
  declare readonly code: ModelErrorCode
  /** The same request may succeed later. */
  readonly retryable: boolean
  /** How long the server asked to be left alone. */
  readonly retryAfterMs: number | undefined
  /** The HTTP status, if that is how the server refused. */
  readonly status: number | undefined
  /** The request may succeed without this part. */
  readonly objection: Objection | undefined
  /** The model's true window, if the server named it. */
  readonly contextWindow: number | undefined
  /** What the server counted for a reply that was of no use. */
  readonly usage: Usage | undefined

  constructor(code: ModelErrorCode, message: string, details: ModelErrorDetails = {}) {
    super(code, message)
    this.retryable = details.retryable ?? transient.includes(code)
    this.retryAfterMs = details.retryAfterMs
    this.status = details.status
    this.objection = details.objection
    this.contextWindow = details.contextWindow
    this.usage = details.usage
  }
}

/** A failure to get a key may quote one that was never returned, and is known only by its looks. */
export function withoutKeyLikes(text: string): string {
  return text.replace(/[\w.+=-]{20,}/g, run => (/\d/.test(run) ? '[hidden]' : run))
}
