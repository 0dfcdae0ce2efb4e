import { cloudAdapter, type SdkClass } from 'taploop/plugins'
import { type AwsCredentials, defaultCredentials, type Providers } from './credentials.ts'

export type { AwsCredentials }

/** Serves the provider `bedrock`: Claude on Amazon Bedrock. */
export const bedrock = cloudAdapter<AwsCredentials>('model-bedrock', import.meta.url, {
  bedrock: {
    olderVersion: 'bedrock-2023-05-31',
    client({ model, common, credentials, fetch, load }) {
      const { AnthropicBedrock } = load<{ AnthropicBedrock: SdkClass }>('@anthropic-ai/bedrock-sdk')
      const provider = model.apiKey
        ? undefined
        : (credentials ??
          defaultCredentials(load<Providers>('@aws-sdk/credential-providers'), fetch))
      return new AnthropicBedrock({
        ...common,
        awsRegion: model.region,
        apiKey: model.apiKey ?? null,
        providerChainResolver: provider && (async () => provider),
      })
    },
  },
})

export default bedrock
