import { abortable } from 'taploop'
import type { Adapter, ModelFacts, ModelSettings, Price } from 'taploop/kit'
import { takesCacheControl } from 'taploop/kit/models'
import { knownFacts } from './catalogue.ts'
import { RefusedTools } from './refused-tools.ts'

const lookupMs = 5000

/** Writing to the one-hour cache costs twice as much as input. */
function hourly({ above, ...rates }: Price): Price {
  const dearer = above && { above: { ...above, cacheWrite: above.input * 2 } }
  return { ...rates, cacheWrite: rates.input * 2, ...dearer }
}

/** What an engine knows of one model at one server, and what it finds out. */
export class Profile {
  /** Only what has got a request through is kept here. */
  refusedTools = new RefusedTools()
  readonly #settings: ModelSettings
  readonly #adapter: Adapter
  /** From the catalogue, or else from the server. */
  #listed: ModelFacts | undefined
  /** From the server's refusals. */
  #learnt: ModelFacts = {}
  #lookup: Promise<void> | undefined
  #hasReplied = false

  constructor(settings: ModelSettings, adapter: Adapter) {
    this.#settings = settings
    this.#adapter = adapter
    this.#listed = knownFacts(settings) ?? (adapter.describe ? undefined : {})
  }

  /** Settings go before the lists, but a server's own refusal goes before both. */
  get facts(): ModelFacts {
    const { contextWindow: set, images, price: given, promptCache } = this.#settings
    const price = given ?? this.#listed?.price
    const isHourly = promptCache === '1h' && !given?.cacheWrite && takesCacheControl(this.#settings)
    const named = this.#learnt.contextWindow
    return {
      contextWindow: named ? Math.min(named, set ?? named) : (set ?? this.#listed?.contextWindow),
      maxOutputTokens: this.#listed?.maxOutputTokens,
      images: this.#learnt.images ?? images ?? this.#listed?.images,
      price: price && isHourly ? hourly(price) : price,
    }
  }

  /** Whether the server has had its say. It may have more to tell once it has loaded the model. */
  get settled(): boolean {
    return this.#listed !== undefined || this.#hasReplied
  }

  /** Asks the server about a model if this fact is unknown. Never rejects. */
  async discover(fact: 'contextWindow' | 'price', signal: AbortSignal): Promise<void> {
    if (this.#listed || this.#settings[fact]) return
    this.#lookup ??= this.#lookUp()
    await abortable(this.#lookup, signal).catch(() => {})
  }

  learn(facts: ModelFacts): void {
    this.#learnt = { ...this.#learnt, ...facts }
  }

  /** A server that was down, or had not loaded the model, gets asked once more. */
  replied(): void {
    if (!this.#hasReplied) this.#lookup = undefined
    this.#hasReplied = true
  }

  /** Sessions share a lookup, so it has a signal of its own. */
  async #lookUp(): Promise<void> {
    const signal = AbortSignal.timeout(lookupMs)
    const describe = async () => this.#adapter.describe?.(this.#settings, signal)
    this.#listed = await abortable(describe(), signal).catch(() => undefined)
  }
}
