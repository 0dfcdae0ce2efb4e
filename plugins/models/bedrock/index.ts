import { cloudAdapter, type SdkClass } from 'taploop/plugins'

/** A provider of credentials, as from `@aws-sdk/credential-providers`. Called for each request. */
export type AwsCredentials = () => Promise<{
  readonly accessKeyId: string
  readonly secretAccessKey: string
  readonly sessionToken?: string
}>

/** Serves the provider `bedrock`: Claude on Amazon Bedrock. */
export const bedrock = cloudAdapter<AwsCredentials>('model-bedrock', import.meta.url, {
  bedrock: {
    olderVersion: 'bedrock-2023-05-31',
    client: ({ model, common, credentials, load }) =>
      new (load<{ AnthropicBedrock: SdkClass }>('@anthropic-ai/bedrock-sdk').AnthropicBedrock)({
        ...common,
        awsRegion: model.region,
        apiKey: model.apiKey ?? null,
        providerChainResolver: credentials && (async () => credentials),
      }),
  },
})

export default bedrock
