import { abortable, messageOf } from 'taploop'
import type { Adapter, ModelSettings } from 'taploop/kit'
import { ModelError, withoutKeyLikes } from 'taploop/kit/models'
import { withoutSecrets } from './secrets.ts'

/** Long enough for a person to sign in. */
const fetchMs = 120_000

/** A key that expires. It is kept until a server refuses it, and all who need it share one fetch. */
export class Credential {
  /** The latest key. */
  last: string | undefined
  readonly #fetchKey: () => Promise<string>
  #current: Promise<string> | undefined

  constructor(fetchKey: () => Promise<string>) {
    this.#fetchKey = fetchKey
  }

  /** The adapter for one model whose settings lack this key. */
  addTo(adapter: Adapter): Adapter {
    let keyed: ModelSettings | undefined
    const withKey = async (model: ModelSettings, key: Promise<string>, signal: AbortSignal) => {
      const apiKey = await abortable(key, signal)
      // An adapter keeps its client for as long as it gets the same object.
      if (keyed?.apiKey !== apiKey) keyed = Object.freeze({ ...model, apiKey })
      return keyed
    }
    return {
      describe:
        adapter.describe &&
        (async (model, signal) =>
          adapter.describe?.(await withKey(model, this.#key(), signal), signal)),
      stream: async (request, model) => {
        for (let isRenewed = false; ; isRenewed = true) {
          const key = this.#key()
          const settings = await withKey(model, key, request.signal)
          try {
            return await adapter.stream(request, settings)
          } catch (error) {
            if (isRenewed || !isExpiry(error))
              throw withoutSecrets(error, settings, request, Infinity)
            // Another request may have renewed it by now.
            if (this.#current === key) this.#current = undefined
            request.onDelta({ type: 'reset' })
          }
        }
      },
    }
  }

  #key(): Promise<string> {
    this.#current ??= this.#fetch().catch(error => {
      this.#current = undefined
      const told = messageOf(error)
      const reason = this.last ? told.replaceAll(this.last, '[hidden]') : told
      const message = `Could not get an API key: ${withoutKeyLikes(reason)}`
      throw new ModelError('missing_key', message)
    })
    return this.#current
  }

  async #fetch(): Promise<string> {
    const timeout = AbortSignal.timeout(fetchMs)
    const given: unknown = await abortable(Promise.resolve(this.#fetchKey()), timeout)
    const key = typeof given === 'string' ? given.trim() : ''
    if (!/^[ -~]+$/.test(key))
      throw new Error('its function or command must give one line of ASCII, with only the key.')
    this.last = key
    return key
  }
}

/** AWS answers 403 to a token that has expired. */
function isExpiry(error: unknown): boolean {
  if (!(error instanceof ModelError) || error.code !== 'auth_failed') return false
  return error.status !== 403 || /expired/i.test(error.message)
}
