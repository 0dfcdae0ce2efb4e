import type { ModelSettings } from 'taploop/kit'
import { configurable } from 'taploop/kit'
import type { Endpoint } from 'taploop/kit/models'
import { modelAdapter, namedProviders } from 'taploop/kit/models'
import { describe } from './describe.ts'

const served = {
  'openai-compatible': { baseUrl: 'https://api.openai.com/v1', keyVariable: 'OPENAI_API_KEY' },
  ...namedProviders,
}

/** The adapter for servers that speak OpenAI's Chat Completions, the named providers among them. */
export const openaiCompatible = configurable<Record<string, never>>({
  name: 'openai-compatible',
  create() {
    const adapters = Object.entries(served).map(([provider, { baseUrl, keyVariable }]) => {
      const located = (model: ModelSettings): Endpoint => ({
        ...model,
        baseUrl: model.baseUrl ?? baseUrl,
      })
      return modelAdapter({
        provider,
        ...(keyVariable && { hosted: { baseUrl, keyVariable } }),
        connect: async (model, _fetch, send) =>
          (await import('./client.ts')).connect(located(model), send),
        describe: (model, fetch, signal) => describe(located(model), fetch, signal),
      })
    })
    return {
      provides: adapters.flatMap(adapter => adapter.provides ?? []),
      uses: adapters[0]?.uses,
      setup: context => Promise.all(adapters.map(adapter => adapter.setup?.(context))),
    }
  },
})
