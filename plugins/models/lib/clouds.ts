import type { ModelSettings } from 'taploop/kit'

/** A way to reach a protocol that a built-in adapter speaks. */
export interface Cloud {
  readonly protocol: 'anthropic' | 'openai'
  /** Which of the settings that only clouds have it takes. */
  readonly takes: readonly ('region' | 'project')[]
  /** Its address in a region. Without one, each customer has their own. */
  urlIn?(region: string): string
}

/** The providers whose adapters are add-ons. */
export const clouds: ReadonlyMap<string | undefined, Cloud> = new Map<string, Cloud>([
  [
    'bedrock',
    {
      protocol: 'anthropic',
      takes: ['region'],
      urlIn: region => `https://bedrock-runtime.${region}.amazonaws.com`,
    },
  ],
  [
    'vertex',
    {
      protocol: 'anthropic',
      takes: ['region', 'project'],
      urlIn(region) {
        if (/^(us|eu)$/.test(region)) return `https://aiplatform.${region}.rep.googleapis.com/v1`
        return `https://${region === 'global' ? '' : `${region}-`}aiplatform.googleapis.com/v1`
      },
    },
  ],
  ['foundry', { protocol: 'anthropic', takes: [] }],
  ['azure-openai', { protocol: 'openai', takes: [] }],
])

/** The built-in adapter whose protocol a cloud speaks. Any other provider is its own. */
export const protocolOf = (provider: string): string => clouds.get(provider)?.protocol ?? provider

/** Where the requests for a cloud's model go, if its settings tell. */
export function cloudUrl({
  provider,
  baseUrl,
  region,
}: Partial<ModelSettings>): string | undefined {
  return baseUrl ?? (region && clouds.get(provider)?.urlIn?.(region))
}
