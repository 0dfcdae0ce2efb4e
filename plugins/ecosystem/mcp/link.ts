import { basename, isAbsolute } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import {
  type AuthProvider,
  auth,
  Client,
  type ElicitResult,
  extractWWWAuthenticateParams,
  ProtocolError,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  specTypeSchemas,
  UnauthorizedError,
} from '@modelcontextprotocol/client'
import { type JsonObject, messageOf, TaploopError } from 'taploop'
import { clip } from 'taploop/kit'
import { localFiles } from 'taploop/kit/workspace'
import type { Elicitation } from './elicitation.ts'
import { type Fetch, fetchFor } from './http.ts'
import type { SignIn } from './oauth.ts'
import { Secrets } from './secrets.ts'
import { ProcessTransport } from './stdio.ts'
import type { Address, Greeting, Local, Person, Redirect, Remote, RequestOptions } from './types.ts'

/** A request that waits for its answer. */
interface Call {
  readonly person: Person | undefined
  readonly timer: NodeJS.Timeout
  readonly ended: AbortSignal
}

/** `SignIn` checks the issuer of an authorization server's metadata. */
const ownIssuerCheck = { skipIssuerMetadataValidation: true }

/** For the SDK's own timer, which cannot wait for a person. */
const never = 2 ** 31 - 1

/** What a link tells its owner. */
export interface LinkEvents {
  log(text: string): void
  listChanged(): void
  lost(reason: string): void
}

/** One MCP session with a server. This file and `stdio.ts` are all that load the SDK. */
export class Link {
  readonly #client = new Client({ name: 'taploop', version: '1' }, { logger: {} })
  readonly #address: Address
  readonly #signIn: SignIn | undefined
  readonly #events: LinkEvents
  readonly #calls = new Set<Call>()
  readonly #closing = new AbortController()
  #transport: ProcessTransport | SSEClientTransport | StreamableHTTPClientTransport
  #secrets: Secrets | undefined
  #questions = 0
  /** The limit that a remote server has passed. */
  #breach: string | undefined
  #probing = false
  #closed: Promise<void> | undefined

  constructor(address: Address, signIn: SignIn | undefined, events: LinkEvents) {
    this.#address = address
    this.#signIn = signIn
    this.#events = events
    this.#transport =
      address.type === 'stdio' ? new ProcessTransport(address, events.log) : this.#toUrl(address)
    this.#client.fallbackNotificationHandler = async ({ method }) => {
      if (/^notifications\/(tools|prompts)\/list_changed$/.test(method)) events.listChanged()
    }
  }

  /** Shakes hands. `close` is what gives up on it. With `mayAsk`, the server may ask a person. */
  async open(mayAsk: boolean): Promise<Greeting> {
    const client = this.#client
    const root = this.#address.type === 'stdio' && (await rootFor(this.#address))
    if (root) {
      client.registerCapabilities({ roots: {} })
      const roots = [{ uri: pathToFileURL(root).href, name: basename(root) }]
      client.setRequestHandler('roots/list', () => ({ roots }))
    }
    if (mayAsk) {
      client.registerCapabilities({ elicitation: { form: {}, url: {} } })
      client.setRequestHandler('elicitation/create', ({ params }, { mcpReq }) =>
        this.#ask(params as Elicitation, mcpReq.signal),
      )
    }
    await this.#connect()
      .catch(error => this.#connectOverSse(error))
      .catch(error => {
        throw this.#failure(error)
      })
    client.onclose = () => this.#events.lost(this.#reason ?? 'The connection closed.')
    if (!(this.#transport instanceof ProcessTransport))
      client.onerror = error => void this.#probe(error)
    const capabilities = client.getServerCapabilities() as JsonObject
    return { capabilities, instructions: client.getInstructions() }
  }

  /** The result is left unchecked, so that one bad item in it cannot hide the others. */
  async request(method: string, params: JsonObject, options: RequestOptions): Promise<JsonObject> {
    const { signal, timeout, setting, person, onProgress } = options
    const late = new AbortController()
    const timer = setTimeout(() => {
      if (this.#questions > 0) return void timer.refresh()
      late.abort(`It gave no answer and no progress in ${timeout} ms (${setting}).`)
    }, timeout)
    const ending = new AbortController()
    const call = { person, timer, ended: ending.signal }
    this.#calls.add(call)
    try {
      const result = await this.#client.request({ method, params }, specTypeSchemas.Result, {
        signal: AbortSignal.any([signal, late.signal]),
        timeout: never,
        onprogress:
          onProgress &&
          (({ progress, total, message }) => {
            timer.refresh()
            onProgress(message ?? (total ? `${progress}/${total}` : `${progress}`))
          }),
      })
      if (!result.isError) return result as JsonObject
      return JSON.parse(JSON.stringify(result), (key, value) =>
        key === 'text' && typeof value === 'string' ? this.#hide(value) : value,
      )
    } catch (error) {
      signal.throwIfAborted()
      throw this.#failure(late.signal.reason ?? error)
    } finally {
      clearTimeout(timer)
      this.#calls.delete(call)
      ending.abort()
    }
  }

  async #connect(): Promise<void> {
    this.#closing.signal.throwIfAborted()
    await this.#client.connect(this.#transport, { timeout: never })
  }

  /** These statuses are how the protocol tells a server of the older transport. */
  async #connectOverSse(error: unknown): Promise<void> {
    const address = this.#address
    const isOld = error instanceof SdkHttpError && [400, 404, 405].includes(error.status)
    if (address.type || !isOld) throw error
    await this.#client.close()
    this.#transport = this.#toUrl({ ...address, type: 'sse' })
    await this.#connect().catch(() => Promise.reject(error))
  }

  #toUrl(remote: Remote): SSEClientTransport | StreamableHTTPClientTransport {
    const Kind = remote.type === 'sse' ? SSEClientTransport : StreamableHTTPClientTransport
    this.#secrets ??= new Secrets(remote)
    const fetch = fetchFor(remote, this.#secrets, this.#closing.signal, why => {
      this.#breach = why
      void this.close()
    })
    const signIn = this.#signIn
    const scope = remote.oauth?.scopes
    const authProvider = signIn && scope ? withScope(signIn, scope, fetch) : signIn
    return new Kind(new URL(remote.url), { authProvider, fetch, ...ownIssuerCheck })
  }

  /** A question does not say which call it is for, so it is asked only if one session has calls. */
  async #ask(question: Elicitation, withdrawn: AbortSignal): Promise<ElicitResult> {
    const calls = [...this.#calls].filter(call => call.person)
    const person = calls[0]?.person
    if (!person || calls.some(call => call.person !== person)) {
      this.#events.log('[A question was cancelled, since it was not for one session alone.]\n')
      return { action: 'cancel' }
    }
    const over = new AbortController()
    for (const { ended } of calls)
      ended.addEventListener('abort', () => calls.every(call => call.ended.aborted) && over.abort())
    this.#questions++
    try {
      return await person(question, AbortSignal.any([withdrawn, over.signal]))
    } finally {
      this.#questions--
      for (const { timer } of this.#calls) timer.refresh()
    }
  }

  /** Never rejects. */
  close(): Promise<void> {
    this.#closed ??= this.#close()
    return this.#closed
  }

  async #close(): Promise<void> {
    const transport = this.#transport
    this.#client.onerror = undefined
    if (transport instanceof StreamableHTTPClientTransport) {
      const patience = delay(1000, undefined, { ref: false })
      await Promise.race([transport.terminateSession().catch(() => {}), patience])
    }
    this.#closing.abort()
    await transport.close()
  }

  get #reason(): string | undefined {
    return this.#transport instanceof ProcessTransport ? this.#transport.reason : this.#breach
  }

  /** Over HTTP nothing says that a server is gone, and calls would wait out their time. */
  async #probe(error: Error): Promise<void> {
    if (error instanceof SseError)
      return this.#events.lost(this.#reason ?? 'Its event stream ended.')
    if (this.#probing) return
    this.#probing = true
    await this.#client.ping().catch(cause => {
      const alive = cause instanceof ProtocolError || cause.code === SdkErrorCode.RequestTimeout
      if (!alive) this.#events.lost(this.#failure(cause).message)
    })
    this.#probing = false
  }

  #hide(text: string): string {
    return this.#secrets?.hide(text) ?? text
  }

  /** `mcp_session_lost` alone proves that a request did not run. */
  #failure(error: unknown): TaploopError {
    const answered = error instanceof ProtocolError
    const detail = answered ? error.code : (error as { cause?: { code?: string } })?.cause?.code
    const said = clip(this.#hide(messageOf(error)), 2000).replace(
      /^Incompatible auth server: does not support dynamic client registration/,
      'Its authorization server takes only clients that it knows. Register an app there, and give its "oauth.clientId" and any "oauth.clientSecret", or give a token in an Authorization header.',
    )
    const message =
      this.#reason ?? said + (detail && !said.includes(`${detail}`) ? ` (${detail})` : '')
    if (error instanceof SdkHttpError) {
      const { sessionId } = this.#transport as StreamableHTTPClientTransport
      const code = error.status === 404 && sessionId ? 'mcp_session_lost' : 'mcp_unanswered'
      return new TaploopError(code, `${message} (HTTP ${error.status})`)
    }
    return new TaploopError(answered ? 'mcp_error' : 'mcp_unanswered', message)
  }
}

/** Roots replace the folders that a file server's last arguments name, so such a one gets none. */
async function rootFor({ root, args, cwd, env }: Local): Promise<string | undefined> {
  const last = args.at(-1)
  if (!root || !last || !(cwd || isAbsolute(last) || last.startsWith('~'))) return root
  const info = await localFiles(cwd ?? root, env)
    .stat(last)
    .catch(() => undefined)
  return info?.type === 'folder' ? undefined : root
}

/** By itself, the SDK asks for whichever scopes the server wants. */
function withScope(signIn: SignIn, scope: string, fetchFn: Fetch): AuthProvider {
  return {
    token: async () => (await signIn.tokens())?.access_token,
    async onUnauthorized({ response, serverUrl }) {
      const { resourceMetadataUrl } = extractWWWAuthenticateParams(response)
      const options = { serverUrl, resourceMetadataUrl, scope, fetchFn, ...ownIssuerCheck }
      if ((await auth(signIn, options)) !== 'AUTHORIZED') throw new UnauthorizedError()
    },
  }
}

/** Trades the code of a sign-in for tokens. */
export async function exchangeCode(remote: Remote, signIn: SignIn, end: Redirect): Promise<void> {
  const signal = AbortSignal.timeout(30_000)
  const secrets = new Secrets(remote)
  const send = fetchFor(remote, secrets, signal)
  await auth(signIn, {
    serverUrl: remote.url,
    authorizationCode: end.code,
    iss: end.iss,
    fetchFn: (url, init) => send(url, { ...init, signal }),
    ...ownIssuerCheck,
  }).catch(error => {
    throw new Error(secrets.hide(messageOf(error)))
  })
}
