import type { Awaitable, ModelRequest, Plugin, Reply } from 'taploop'
import { adapterService, HostProxy, type ModelFacts, type ModelSettings } from 'taploop/kit'
import { ModelError } from './error.ts'
import { createTransport, type Send, type Transport } from './transport.ts'

/** Answers the requests for one model. */
export type ModelClient = (request: ModelRequest) => Promise<Reply>

/** What `modelAdapter` takes. */
export interface AdapterDefinition {
  /** What a model's `provider` must be to use this adapter. Also the plugin's name. */
  readonly provider: string
  /** The provider's own service, for models without a `baseUrl`. It needs a key. */
  readonly hosted?: { readonly baseUrl: string; readonly keyVariable?: string }
  /**
   * Runs once per engine and model, at its first request: the place to import an SDK.
   * `fetch` goes through the model's proxy and keeps connections alive; the engine closes them.
   * `send` uses the same connections, takes a body in pieces, and makes no web streams.
   */
  connect(model: ModelSettings, fetch: typeof globalThis.fetch, send: Send): Awaitable<ModelClient>
  /** Asks the server about a model of unknown size. `undefined` means that it cannot tell yet. */
  describe?(
    model: ModelSettings,
    fetch: typeof globalThis.fetch,
    signal: AbortSignal,
  ): Promise<ModelFacts | undefined>
}

/** A plugin that lets `models` use one more provider. */
export function modelAdapter(definition: AdapterDefinition): Plugin {
  const service = adapterService(definition.provider)
  return {
    name: definition.provider,
    provides: [service],
    uses: [HostProxy],
    setup({ provide, optional, onClose }) {
      const transports = new Map<string | undefined, Transport>()
      const transportFor = ({ proxy }: ModelSettings): Transport => {
        const transport = transports.get(proxy) ?? createTransport(proxy, optional(HostProxy))
        transports.set(proxy, transport)
        return transport
      }
      const clients = new WeakMap<ModelSettings, Promise<ModelClient>>()
      const connect = async (model: ModelSettings): Promise<ModelClient> => {
        const { fetch, send } = transportFor(model)
        return definition.connect(located(model, definition), fetch, send)
      }
      onClose(() => {
        for (const transport of transports.values()) transport.close()
      })
      provide(service, {
        describe: async (model, signal) =>
          definition.describe
            ? definition.describe(located(model, definition), transportFor(model).fetch, signal)
            : {},
        async stream(request, model) {
          const connecting = clients.get(model) ?? connect(model)
          clients.set(model, connecting)
          const client = await connecting.catch(error => {
            clients.delete(model)
            throw error
          })
          request.signal.throwIfAborted()
          return client(request)
        },
      })
    },
  }
}

function located(model: ModelSettings, { provider, hosted }: AdapterDefinition): ModelSettings {
  if (!hosted) return model
  const { baseUrl = hosted.baseUrl, apiKey, headers = {} } = model
  const hasKey = apiKey || Object.keys(headers).some(name => /^authorization$|api-key$/i.test(name))
  if (hasKey || new URL(baseUrl).host !== new URL(hosted.baseUrl).host) return { ...model, baseUrl }
  const variable = hosted.keyVariable ? ` (${hosted.keyVariable} for the taploop command)` : ''
  throw new ModelError(
    'missing_key',
    `There is no API key for ${provider}. Set apiKey${variable}, or the baseUrl of a server that needs none.`,
  )
}
