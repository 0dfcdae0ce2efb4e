import { createHash, randomUUID } from 'node:crypto'
import { mkdir } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import type {
  OAuthClientInformationMixed,
  OAuthClientMetadata,
  OAuthClientProvider,
  OAuthDiscoveryState,
  OAuthTokens,
} from '@modelcontextprotocol/client'
import { TaploopError } from 'taploop'
import { parseSettings } from 'taploop/kit'
import { readIfPresent, replaceFile } from 'taploop/kit/workspace'
import type { McpOptions, OAuthSettings, Remote } from './types.ts'

const defaultPort = 33_418

interface Credentials {
  readonly client?: OAuthClientInformationMixed
  readonly tokens?: OAuthTokens
}

/** One tenant's OAuth credentials for one URL, in the shape that the SDK asks for. */
export class SignIn implements OAuthClientProvider {
  readonly redirectUrl: string
  /** The port of loopback at which the sign-in ends, unless it ends at a page of the host's. */
  readonly port: number | undefined
  readonly clientMetadataUrl: string | undefined
  /** What connects again once there are tokens, for each connection that uses them. */
  readonly users = new Set<{ reconnect(): Promise<void>; readonly state: string }>()
  /** Without one, the SDK writes to the host's console. */
  readonly sdkLogger = {}
  /** The sign-in that waits for a person. Later attempts leave it be, so its URL stays good. */
  pending: { readonly url: URL; readonly verifier: string } | undefined
  readonly #file: string | undefined
  readonly #settings: OAuthSettings
  #memory: Credentials = {}
  #verifier = ''
  #discovery: OAuthDiscoveryState | undefined

  constructor({ url, oauth = {} }: Remote, { redirectUrl, home }: McpOptions) {
    const name = createHash('sha256').update(url).digest('hex')
    this.#file = home && join(home, 'mcp-tokens', `${name}.json`)
    this.#settings = oauth
    this.clientMetadataUrl = oauth.clientMetadataUrl
    const { callbackPort } = oauth
    this.port = callbackPort ?? (redirectUrl ? undefined : defaultPort)
    // Apps are registered with the address that Claude Code makes of a `callbackPort`.
    this.redirectUrl = callbackPort
      ? `http://localhost:${callbackPort}/callback`
      : (redirectUrl ?? `http://127.0.0.1:${defaultPort}/callback`)
  }

  get clientMetadata(): OAuthClientMetadata {
    return {
      client_name: 'Taploop',
      redirect_uris: [this.redirectUrl],
      grant_types: ['authorization_code', 'refresh_token'],
      response_types: ['code'],
      token_endpoint_auth_method: 'none',
    }
  }

  state(): string {
    return randomUUID()
  }

  async clientInformation(): Promise<OAuthClientInformationMixed | undefined> {
    const { client, tokens } = await this.#read()
    const { clientId, clientSecret } = this.#settings
    if (clientId) {
      // What is stored holds it to the authorization server that it was first used with.
      const stored = client?.client_id === clientId ? client : { client_id: clientId }
      return { ...stored, ...(clientSecret && { client_secret: clientSecret }) }
    }
    const registered = client && 'redirect_uris' in client ? client.redirect_uris : undefined
    const hasMoved = registered?.includes(this.redirectUrl) === false
    return hasMoved && !tokens?.refresh_token && !this.pending ? undefined : client
  }

  saveClientInformation(client: OAuthClientInformationMixed): Promise<void> {
    const isGiven = client.client_id === this.#settings.clientId
    return this.#change({ client: isGiven ? { ...client, client_secret: undefined } : client })
  }

  async tokens(): Promise<OAuthTokens | undefined> {
    return (await this.#read()).tokens
  }

  saveTokens(tokens: OAuthTokens): Promise<void> {
    this.pending = undefined
    return this.#change({ tokens })
  }

  saveCodeVerifier(verifier: string): void {
    this.#verifier = verifier
  }

  codeVerifier(): string {
    return this.pending?.verifier ?? ''
  }

  redirectToAuthorization(url: URL): void {
    if (!/^https?:$/.test(url.protocol))
      throw new TaploopError('mcp_error', 'Its sign-in page is not an http or https URL.')
    this.pending ??= { url, verifier: this.#verifier }
  }

  discoveryState(): OAuthDiscoveryState | undefined {
    return this.#discovery
  }

  saveDiscoveryState(state: OAuthDiscoveryState): void {
    checkIssuer(state)
    this.#discovery = state
  }

  async invalidateCredentials(scope: string): Promise<void> {
    if (scope === 'tokens') await this.#change({ tokens: undefined })
    if (scope !== 'all' && scope !== 'client') return
    this.pending = undefined
    await this.#change({ tokens: undefined, client: undefined })
  }

  /** Read each time, since another process may have refreshed the tokens. */
  async #read(): Promise<Credentials> {
    if (!this.#file) return this.#memory
    const bytes = await readIfPresent(this.#file)
    return bytes ? ((await parseSettings(bytes, this.#file)) as Credentials) : {}
  }

  async #change(change: Credentials): Promise<void> {
    this.#memory = { ...(await this.#read()), ...change }
    if (!this.#file) return
    await mkdir(dirname(this.#file), { recursive: true, mode: 0o700 })
    await replaceFile(this.#file, JSON.stringify({ version: 1, ...this.#memory }), { mode: 0o600 })
  }
}

/**
 * Metadata must name the server that it came from as its issuer. Slack's, among others, names
 * another. That is harmless only if every request goes to that one, so no code or secret is diverted.
 */
function checkIssuer(state: OAuthDiscoveryState): void {
  const { authorizationServerUrl: source, authorizationServerMetadata: metadata } = state
  if (!metadata || [metadata.issuer, `${metadata.issuer}/`].includes(source)) return
  const { issuer, authorization_endpoint, token_endpoint, registration_endpoint } = metadata
  const origin = URL.parse(issuer)?.origin
  const endpoints = [authorization_endpoint, token_endpoint, registration_endpoint ?? issuer]
  if (origin && endpoints.every(each => URL.parse(each)?.origin === origin)) return
  throw new TaploopError(
    'mcp_error',
    `Its authorization server, ${source}, claims to be ${issuer}, and has endpoints elsewhere.`,
  )
}
