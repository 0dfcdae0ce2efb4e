import { type CloudRoute, cloudAdapter, type SdkClass } from 'taploop/plugins'

/** A `TokenCredential` of `@azure/identity`. */
export interface AzureCredentials {
  getToken(scopes: string | string[]): Promise<{ token: string; expiresOnTimestamp: number } | null>
}

interface Identity {
  readonly DefaultAzureCredential: new () => AzureCredentials
  getBearerTokenProvider(credentials: AzureCredentials, scope: string): () => Promise<string>
}

type Route = CloudRoute<AzureCredentials>

/** Azure takes a resource's key in one header, and an Entra token, which is a JWT, in another. */
function login(
  { model, credentials, load }: Parameters<Route['client']>[0],
  scope: string,
): object {
  const { apiKey } = model
  if (apiKey && !/^eyJ[\w-]*\.[\w-]+\./.test(apiKey)) return { apiKey }
  // Without the empty key, the SDKs would take one from the environment.
  if (apiKey) return { apiKey: '', azureADTokenProvider: async () => apiKey }
  const { DefaultAzureCredential, getBearerTokenProvider } = load<Identity>('@azure/identity')
  const source = credentials ?? new DefaultAzureCredential()
  return { apiKey: '', azureADTokenProvider: getBearerTokenProvider(source, scope) }
}

const foundry: Route = {
  address(url) {
    url.pathname = url.pathname.replace(/\/(v1\/messages\/?)?$/, '') || '/anthropic'
    return url
  },
  client: given =>
    new (given.load<{ AnthropicFoundry: SdkClass }>('@anthropic-ai/foundry-sdk').AnthropicFoundry)({
      ...given.common,
      ...login(given, 'https://ai.azure.com/.default'),
      resource: null,
    }),
}

const openai: Route = {
  address(url) {
    const path = url.pathname.replace(/\/(responses\/?|deployments\/.*)?$/, '') || '/openai'
    const isDated = url.searchParams.has('api-version') && /\/responses\/?$/.test(url.pathname)
    // The address of a deployment names a version that may have no Responses API.
    if (url.pathname.includes('/deployments/')) url.searchParams.delete('api-version')
    url.pathname = isDated ? path : path.replace(/\/openai$/, '/openai/v1')
    return url
  },
  client: given =>
    new (given.load<{ AzureOpenAI: SdkClass }>('openai').AzureOpenAI)({
      ...given.common,
      ...login(given, 'https://cognitiveservices.azure.com/.default'),
      apiVersion: 'v1',
      organization: null,
      project: null,
    }),
}

/** Serves the providers `azure-openai`, and `foundry`: Claude on Microsoft Foundry. */
export const azure = cloudAdapter('model-azure', import.meta.url, {
  foundry,
  'azure-openai': openai,
})

export default azure
