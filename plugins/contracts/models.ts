import {
  defineService,
  type ErrorInfo,
  type JsonObject,
  type ModelRequest,
  type Reply,
  type Service,
} from 'taploop'
import type { NoArguments } from './actions.ts'

declare module 'taploop' {
  interface Usage {
    /** In US dollars. Absent if the model's price is not known. */
    readonly cost?: number
  }
  interface Reply {
    /** Why the provider refused, in its own words. */
    readonly explanation?: string
    /** What the provider's search found, for a request whose `purpose` is `web-search`. */
    readonly search?: SearchReport
  }
  interface ModelRequest {
    /** How hard the model thinks, over its own setting. A wrapper of `model` may set it. */
    readonly effort?: Effort
    /** From `models`: one object for a series of steps, to key a `WeakMap` of serialised history. */
    readonly conversation?: object
    /** Indexes of messages, in order, after which a later request may differ. A hint for caching. */
    readonly cachePoints?: readonly number[]
  }
  interface Events {
    /** The session has switched model or effort. */
    'model.changed': CurrentModel
    /** An attempt has failed, and attempt number `attempt` starts in `waitMs`. */
    'model.retrying': {
      readonly model: string
      readonly purpose: string
      readonly attempt: number
      readonly waitMs: number
      readonly error: ErrorInfo
    }
    /** Requests for the model `from` go to `to`, for the next `forMs`. */
    'model.fallback': {
      readonly from: string
      readonly to: string
      readonly forMs: number
      readonly error: ErrorInfo
    }
    /** A model that was replaced by the fallback answers again. */
    'model.recovered': { readonly model: string }
  }
  interface Entries {
    'model.chosen': ModelChoice & { readonly provider: string }
  }
  interface Actions {
    'model.list': { args: NoArguments; result: readonly CurrentModel[] }
    'model.get': { args: NoArguments; result: CurrentModel | null }
    'model.set': { args: ModelChange; result: CurrentModel }
  }
}

/** The searches that a provider made for one reply. */
export interface SearchReport {
  /** How many it charges for. */
  readonly count: number
  readonly sources: readonly { readonly url: string; readonly title?: string }[]
  /** The provider's code for a search that failed. */
  readonly failure?: string
}

/** US dollars for a million tokens. The cache's prices default to that of `input`. */
export interface Price {
  readonly input: number
  readonly output: number
  readonly cacheRead?: number
  readonly cacheWrite?: number
  /** US dollars for one web search. Default: 0.01. */
  readonly search?: number
  /** The prices of a whole request whose input is more than `tokens`. */
  readonly above?: Omit<Price, 'above' | 'search'> & { readonly tokens: number }
}

/** How hard a model thinks. An adapter takes the nearest level that the model has. */
export type Effort = 'none' | 'low' | 'medium' | 'high' | 'xhigh' | 'max'

/** For each level that a model has, the fields of a request that ask for it. */
export type EffortFields = { readonly [Level in Effort]?: JsonObject }

/** The ways in which servers differ. Those from `limitField` on are for Chat Completions only. */
export interface Quirks {
  /** `false` takes a stream that ends cleanly for a whole reply, even with no finish marker. */
  readonly finishMarker?: boolean
  /** Fields to add to every request. */
  readonly body?: JsonObject
  readonly efforts?: EffortFields
  readonly limitField?: 'max_tokens' | 'max_completion_tokens'
  /** Which replies carry reasoning back: those that had some, all (`""` if none), or none. */
  readonly reasoning?: 'kept' | 'always' | 'never'
  /** Every call needs a thought signature, so one without gets Gemini's stand-in. */
  readonly thoughtSignatures?: boolean
  /** Call ids must be nine letters and digits. */
  readonly shortIds?: boolean
  /** The server takes `stream_options`, which asks for usage. */
  readonly streamOptions?: boolean
  /** The server caches prompts only if the request has a `cache_control`. */
  readonly cacheControl?: boolean
}

/** One model, as its adapter gets it. */
export interface ModelSettings {
  /** `anthropic`, `openai`, `openai-compatible`, or the provider of an adapter of your own. */
  readonly provider: string
  /** The model's id at that provider. */
  readonly model: string
  readonly apiKey?: string
  /** Means what it means to the provider's SDK. Default: the provider's own URL. */
  readonly baseUrl?: string
  /** For `bedrock` and `vertex`: the region that requests go to. */
  readonly region?: string
  /** For `vertex`: the Google Cloud project. Default: that of the credentials. */
  readonly project?: string
  /** How many tokens the model takes, prompt and reply together. */
  readonly contextWindow?: number
  /** The most tokens of one reply. */
  readonly maxOutputTokens?: number
  /** Sent with each request, over the SDK's own. Treated as secret, like the key. */
  readonly headers?: Readonly<Record<string, string>>
  /** Whether to ask for prompt caching where a provider must be asked, or `1h` for an hour of it. Default: true. */
  readonly promptCache?: boolean | '1h'
  /** Whether its server searches the web. Default: true at Anthropic, OpenAI and OpenRouter. */
  readonly webSearch?: boolean
  /** Default: the model's own. `none` turns thinking off where that can be done. */
  readonly effort?: Effort
  /** The URL of an HTTP proxy. Treated as secret, like the key. */
  readonly proxy?: string
  readonly price?: Price
  /** `false` sends a note in place of each image. */
  readonly images?: boolean
  /** Over those of the provider. */
  readonly quirks?: Quirks
}

/** One model, as it is configured. */
export interface ModelOptions extends Omit<ModelSettings, 'apiKey'> {
  /** A function gives a key that expires. It is called again when the server refuses that key. */
  readonly apiKey?: string | (() => Promise<string>)
}

/** What a catalogue or a server tells of a model. `maxOutputTokens` is the most that it allows. */
export type ModelFacts = Pick<
  ModelSettings,
  'contextWindow' | 'maxOutputTokens' | 'images' | 'price'
>

/** A model as clients see it. `name` is that of the configured model whose server it uses. */
export type CurrentModel = Pick<ModelSettings, 'provider' | 'model' | 'effort'> & {
  readonly name: string
}

/** A configured model, with the id or effort that was chosen over its own, if any. */
export interface ModelChoice {
  readonly name: string
  readonly model?: string
  readonly effort?: Effort
}

/** What `model.set` takes. An `effort` of `null` goes back to the configured one. */
export interface ModelChange {
  readonly name?: string
  readonly model?: string
  readonly effort?: Effort | null
}

/** A model's settings without anything secret: no key, headers or quirks, and a bare `baseUrl`. */
export type ModelInfo = Omit<ModelSettings, 'apiKey' | 'headers' | 'proxy' | 'quirks'>

/** Speaks one provider's protocol. */
export interface Adapter {
  /** Makes one request. `model` is frozen, and the same object for the same model and key. */
  stream(request: ModelRequest, model: ModelSettings): Promise<Reply>
  /** Asks the model's server about it. `undefined` or a throw means that it cannot tell yet. */
  describe?(model: ModelSettings, signal: AbortSignal): Promise<ModelFacts | undefined>
}

/** The key of the engine service that a provider's adapter plugin provides. */
export function adapterService(provider: string): Service<Adapter> {
  return defineService(
    `adapter:${provider}`,
    `Check the provider "${provider}", and add its adapter. The built-in ones are ` +
      '"anthropic", "openai" and "openai-compatible", from anthropic(), openai() and openaiCompatible(). ' +
      'The last also serves deepseek, glm, qwen, gemini, openrouter, ollama, vllm and llama.cpp.',
  )
}

/** The configured models, as other plugins see them. */
export interface ModelsService {
  readonly names: readonly string[]
  /** The model that a request with this `model` goes to. Without a name: the current one. */
  get(name?: string): ModelInfo | undefined
  /** Its window in tokens: as set, known, told by its server, or else assumed. Never fails. */
  contextWindow(name: string | undefined, signal: AbortSignal): Promise<number>
  /** Its price: as set, known, or else asked of its server. Never fails. */
  price(name: string | undefined, signal: AbortSignal): Promise<Price | undefined>
}

/** The session service that tells which models there are. */
export const Models = defineService<ModelsService>('models', 'Add models().')

/** What a tap of the hook `model` is given, and returns. */
export type ModelHandler = (request: ModelRequest) => Promise<Reply>
