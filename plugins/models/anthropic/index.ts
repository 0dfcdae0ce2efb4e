import { configurable } from 'taploop/kit'
import { type Endpoint, modelAdapter } from 'taploop/kit/models'
import { describe } from './describe.ts'

/** The adapter for Anthropic's Messages API, and for gateways that speak it. */
export const anthropic = configurable<Record<string, never>>({
  name: 'anthropic',
  create: () =>
    modelAdapter({
      provider: 'anthropic',
      hosted: { baseUrl: 'https://api.anthropic.com', keyVariable: 'ANTHROPIC_API_KEY' },
      connect: async (model, _fetch, send) =>
        (await import('./client.ts')).connect(model as Endpoint, send),
      describe: (model, fetch, signal) => describe(model as Endpoint, fetch, signal),
    }),
})
