import { cloudAdapter, type SdkClass } from 'taploop/plugins'

/** An `AuthClient` of `google-auth-library`. */
export interface GoogleCredentials {
  getRequestHeaders(): Promise<Headers>
}

const withToken = (token: string): GoogleCredentials => ({
  getRequestHeaders: async () => new Headers({ authorization: `Bearer ${token}` }),
})

/** Serves the provider `vertex`: Claude on Google Vertex AI. */
export const vertex = cloudAdapter<GoogleCredentials>('model-vertex', import.meta.url, {
  vertex: {
    olderVersion: 'vertex-2023-10-16',
    client: ({ model, common, credentials, load }) =>
      new (load<{ AnthropicVertex: SdkClass }>('@anthropic-ai/vertex-sdk').AnthropicVertex)({
        ...common,
        region: model.region,
        projectId: model.project ?? null,
        authClient: model.apiKey ? withToken(model.apiKey) : credentials,
      }),
  },
})

export default vertex
