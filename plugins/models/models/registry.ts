import type { Adapter, ModelChoice, ModelInfo, ModelOptions, ModelSettings } from 'taploop/kit'
import { bareUrl, hasWebSearch } from 'taploop/kit/models'
import { Credential } from './credential.ts'
import { Profile } from './profile.ts'

/** A model that is ready to be asked. */
export interface Model {
  readonly name: string
  readonly settings: ModelSettings
  readonly adapter: Adapter
  readonly profile: Profile
  /** What others may know of its settings. */
  readonly shown: ModelInfo
}

/** Clients can name any number of ids, and an engine must not grow with them. */
const kept = 256

/** An engine's models. Sessions that make the same choice share its client and what it has learnt. */
export class ModelRegistry {
  #configured: ReadonlyMap<string, ModelOptions>
  readonly #adapterOf: (provider: string) => Adapter
  readonly #models = new Map<string, Model>()
  readonly #profiles = new Map<string, Profile>()
  readonly #credentials = new WeakMap<() => Promise<string>, Credential>()

  constructor(
    configured: ReadonlyMap<string, ModelOptions>,
    adapterOf: (provider: string) => Adapter,
  ) {
    this.#configured = configured
    this.#adapterOf = adapterOf
  }

  get names(): readonly string[] {
    return [...this.#configured.keys()]
  }

  /** Takes other models, and forgets the clients and facts of the earlier ones. */
  replace(configured: ReadonlyMap<string, ModelOptions>): void {
    this.#configured = configured
    this.#models.clear()
    this.#profiles.clear()
  }

  /** Whatever is chosen, the server and the credentials are those of the configured model. */
  find(choice: ModelChoice): Model | undefined {
    const options = this.#configured.get(choice.name)
    if (!options) return undefined
    const { name, model = options.model, effort = options.effort } = choice
    return recent(this.#models, [name, model, effort], () => {
      const { apiKey, provider } = options
      const isFetched = typeof apiKey === 'function'
      const base = { ...options, apiKey: isFetched ? undefined : apiKey }
      const inherited = model === base.model ? base : ofServer(base)
      const settings = Object.freeze({ ...inherited, model, ...(effort && { effort }) })
      const plain = this.#adapterOf(provider)
      const adapter = isFetched ? this.#credentialOf(apiKey).addTo(plain) : plain
      const profile = recent(this.#profiles, [name, model], () => new Profile(settings, adapter))
      return { name, settings, adapter, profile, shown: shownOf(settings) }
    })
  }

  /** Whether a text holds a configured key, as one that was pasted in the wrong place does. */
  hasKeyIn(text: string): boolean {
    return [...this.#configured.values()]
      .map(({ apiKey }) =>
        typeof apiKey === 'function' ? this.#credentialOf(apiKey).last : apiKey,
      )
      .some((key = '') => key.length >= 16 && text.includes(key))
  }

  #credentialOf(fetchKey: () => Promise<string>): Credential {
    const credential = this.#credentials.get(fetchKey) ?? new Credential(fetchKey)
    this.#credentials.set(fetchKey, credential)
    return credential
  }
}

function shownOf(settings: ModelSettings): ModelInfo {
  const { apiKey: _key, headers: _headers, proxy: _proxy, quirks: _quirks, ...info } = settings
  const baseUrl = info.baseUrl && bareUrl(info.baseUrl)
  return { ...info, baseUrl, webSearch: hasWebSearch(settings) || undefined }
}

/** The settings that hold for any model at the same server. */
function ofServer(settings: ModelSettings): ModelSettings {
  const {
    contextWindow: _,
    maxOutputTokens: _max,
    images: _images,
    price: _price,
    ...rest
  } = settings
  return rest
}

function recent<Value>(cache: Map<string, Value>, parts: unknown[], create: () => Value): Value {
  const key = parts.join('\0')
  const known = cache.get(key)
  if (known && cache.size < kept) return known
  const value = known ?? create()
  cache.delete(key)
  cache.set(key, value)
  if (cache.size > kept) cache.delete(cache.keys().next().value as string)
  return value
}
