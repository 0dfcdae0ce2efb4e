import type { Adapter, ModelSettings } from 'taploop/kit'
import { ModelError } from 'taploop/kit/models'

type Stream = (request: Parameters<Adapter['stream']>[0]) => ReturnType<Adapter['stream']>

/** How a server shows that it has no Responses API. A gateway may also forbid the path. */
const absent = [403, 404, 405, 501]

/**
 * Current GPT models refuse tools with reasoning in Chat Completions. After that refusal, a model
 * is asked through the Responses API at the same address or, failing that, without reasoning.
 */
export function withResponsesFallback(chat: Adapter, responses: Adapter | undefined): Adapter {
  /** The way that has worked. */
  const known = new WeakMap<ModelSettings, Stream>()

  function byResponses(adapter: Adapter, model: ModelSettings): Stream {
    const settings = Object.freeze({ ...model, provider: 'openai' })
    return request => adapter.stream(request, settings)
  }

  function withoutReasoning(model: ModelSettings): Stream {
    const settings = Object.freeze({ ...model, effort: 'none' })
    return async request => {
      const reply = await chat.stream(request, settings)
      return { ...reply, origin: { ...reply.origin, reasoningOff: true } }
    }
  }

  return {
    describe: chat.describe?.bind(chat),
    async stream(request, model) {
      const kept = known.get(model)
      if (kept) return kept(request)
      const keep = async (way: Stream): ReturnType<Stream> => {
        const reply = await way(request)
        known.set(model, way)
        return reply
      }
      return chat.stream(request, model).catch(refusal => {
        if (!(refusal instanceof ModelError) || refusal.objection !== 'protocol') throw refusal
        if (!responses) return keep(withoutReasoning(model))
        return keep(byResponses(responses, model)).catch(error => {
          if (!absent.includes(error?.status)) throw error
          return keep(withoutReasoning(model))
        })
      })
    },
  }
}
