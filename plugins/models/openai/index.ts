import { configurable } from 'taploop/kit'
import type { Endpoint } from 'taploop/kit/models'
import { modelAdapter } from 'taploop/kit/models'

/** The adapter for OpenAI's Responses API, and for servers that speak it. */
export const openai = configurable<Record<string, never>>({
  name: 'openai',
  create: () =>
    modelAdapter({
      provider: 'openai',
      hosted: { baseUrl: 'https://api.openai.com/v1', keyVariable: 'OPENAI_API_KEY' },
      connect: async (model, _fetch, send) =>
        (await import('./client.ts')).connect(model as Endpoint, send),
    }),
})
