/** A provider of credentials, as from `@aws-sdk/credential-providers`. Called for each request. */
export type AwsCredentials = () => Promise<{
  readonly accessKeyId: string
  readonly secretAccessKey: string
  readonly sessionToken?: string
  readonly expiration?: Date
}>

/** What is used of `@aws-sdk/credential-providers`. */
export interface Providers {
  createCredentialChain(...providers: AwsCredentials[]): AwsCredentials
  fromEnv(): AwsCredentials
  fromNodeProviderChain(options: object): AwsCredentials
}

interface AwsRequest
  extends Pick<URL, 'protocol' | 'hostname'>,
    Pick<RequestInit, 'method' | 'body'> {
  readonly port?: number
  readonly path: string
  readonly query?: Record<string, string>
  readonly headers: Record<string, string>
}

const renewalMs = 5 * 60_000

/**
 * This machine's credentials, in the order of Bedrock's SDK. By itself, that SDK would ask AWS for
 * a role or a single sign-on without the proxy, unlike the SDKs of the other clouds.
 */
export function defaultCredentials(providers: Providers, send: typeof fetch): AwsCredentials {
  const clientConfig = {
    requestHandler: { handle: (request: AwsRequest) => handle(request, send) },
  }
  // Some kinds of profile heed only the one, and some only the other.
  const options = { clientConfig, parentClientConfig: clientConfig }
  let kept: Awaited<ReturnType<AwsCredentials>> | undefined
  return async () => {
    if (kept && Number(kept.expiration ?? Infinity) - Date.now() > renewalMs) return kept
    // A chain that is kept renews in the background, where nobody would handle a failure.
    const chain = providers.fromNodeProviderChain(options)
    kept = await providers.createCredentialChain(providers.fromEnv(), chain)()
    return kept
  }
}

async function handle(request: AwsRequest, send: typeof fetch): Promise<object> {
  const { protocol, hostname, port, path, query, method, headers, body } = request
  const url = new URL(`${protocol}//${hostname}${port ? `:${port}` : ''}${path}`)
  // In what AWS signs, a space is never a plus.
  url.search = new URLSearchParams(query).toString().replaceAll('+', '%20')
  const signal = AbortSignal.timeout(30_000)
  const answer = await send(url, { method, headers, body, signal })
  const bytes = new Uint8Array(await answer.arrayBuffer())
  const { status: statusCode } = answer
  return { response: { statusCode, headers: Object.fromEntries(answer.headers), body: bytes } }
}
