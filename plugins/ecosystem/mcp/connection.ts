import { setTimeout as delay } from 'node:timers/promises'
import { abortable, type JsonObject, messageOf, TaploopError } from 'taploop'
import { head, type McpServerState, tail } from 'taploop/kit'
import { emptyCatalogue, readCatalogue } from './catalogue.ts'
import { checkSchemas } from './input-schema.ts'
import type { Link } from './link.ts'
import type { SignIn } from './oauth.ts'
import type { Address, Greeting, Redirect, RequestOptions } from './types.ts'

const refreshPauseMs = 1000

/** A server as an engine knows it, through as many links as it takes. */
export class Connection {
  /** One for each session that uses it. Called after every change. */
  readonly watchers = new Set<() => void>()
  readonly signIn: SignIn | undefined
  state: McpServerState = 'disconnected'
  catalogue = emptyCatalogue
  error: string | undefined
  stderr = ''
  /** Resolves when the latest attempt to connect is over, however it went. */
  started: Promise<void> = Promise.resolve()
  readonly #address: Address
  readonly #timeout: number
  readonly #mayAsk: boolean
  #link: Link | undefined
  #attempt = new AbortController()
  #ended: Promise<unknown> = Promise.resolve()
  #greeting: Greeting = { capabilities: {} }
  #refreshed: Promise<void> = Promise.resolve()
  #pause: Promise<void> = Promise.resolve()
  #stale = false
  #closed = false

  constructor(address: Address, timeout: number, signIn: SignIn | undefined, mayAsk: boolean) {
    this.#address = address
    this.#timeout = timeout
    this.#mayAsk = mayAsk
    this.signIn = signIn
    signIn?.users.add(this)
  }

  /** Connects, unless it is connected or on its way. Never rejects. */
  connect(): Promise<void> {
    if (this.#closed || this.state === 'connected' || this.state === 'starting') return this.started
    this.#attempt = new AbortController()
    this.started = this.#start(this.#attempt)
    this.#set('starting')
    return this.started
  }

  /** Resolves when it has started or failed to, and its lists are as new as the server has said. */
  async settled(): Promise<void> {
    await this.started
    await this.#refreshed
  }

  /** Ends the link, with its processes, and makes a new one. */
  reconnect(): Promise<void> {
    this.#drop()
    this.state = 'disconnected'
    return this.connect()
  }

  /** Sends a request again only if the server has said that it knows no such session. */
  async request(method: string, params: JsonObject, options: RequestOptions): Promise<JsonObject> {
    for (let again = false; ; again = true) {
      await abortable(this.connect(), options.signal)
      const link = this.#link
      if (!link || this.state !== 'connected')
        throw new TaploopError(
          'mcp_unavailable',
          `The server is not connected. ${this.error ?? ''}`,
        )
      try {
        return await link.request(method, params, options)
      } catch (error) {
        const forgotten = (error as TaploopError)?.code === 'mcp_session_lost'
        if (forgotten || this.signIn?.pending) this.#lose(link, messageOf(error))
        if (!forgotten || again) throw error
      }
    }
  }

  /** Trades the code of the sign-in that waits for tokens, and connects with them. */
  async authorize({ code, state, iss }: Redirect): Promise<void> {
    const { signIn } = this
    if (this.#address.type === 'stdio' || signIn?.pending?.url.searchParams.get('state') !== state)
      throw new TaploopError(
        'mcp_authorization_failed',
        'No sign-in with that state is waiting. Start from the URL that /mcp shows.',
      )
    const { exchangeCode } = await import('./link.ts')
    await exchangeCode(this.#address, signIn, { code, state, iss }).catch(cause => {
      const message = `The sign-in was refused: ${messageOf(cause)} Open its URL again.`
      throw new TaploopError('mcp_authorization_failed', message)
    })
    const waiting = [...signIn.users].filter(each => each === this || each.state === 'unauthorized')
    await Promise.all(waiting.map(each => each.reconnect()))
  }

  /** Finishes a sign-in by the query of the address at which it ended. */
  async redirected(query: URLSearchParams): Promise<void> {
    const { code = '', state = '', iss, error } = Object.fromEntries(query)
    if (!error) return this.authorize({ code, state, iss })
    const message = `The sign-in was refused (${head(error, 100)}). To try again, open its URL.`
    throw new TaploopError('mcp_authorization_failed', message)
  }

  /** Resolves when its processes are gone. */
  async close(): Promise<void> {
    this.#closed = true
    this.signIn?.users.delete(this)
    this.#drop()
    this.state = 'disconnected'
    await this.#ended
  }

  async #start(attempt: AbortController): Promise<void> {
    const { signal } = attempt
    let timer: NodeJS.Timeout | undefined
    try {
      const [{ Link }] = await Promise.all([import('./link.ts'), this.#ended])
      signal.throwIfAborted()
      const late = new Error(`It did not start in ${this.#timeout} ms (startTimeoutMs).`)
      timer = setTimeout(() => attempt.abort(late), this.#timeout)
      const link: Link = new Link(this.#address, this.signIn, {
        log: text => {
          this.stderr = tail(this.stderr + text, 4000)
        },
        listChanged: () => this.#refresh(link, signal),
        lost: reason => this.state === 'connected' && this.#lose(link, reason),
      })
      this.#link = link
      this.#stale = false
      this.#greeting = await abortable(link.open(this.#mayAsk), signal)
      await this.#list(link, signal)
      signal.throwIfAborted()
      if (this.signIn) this.signIn.pending = undefined
      this.#set('connected')
    } catch (error) {
      if (this.#attempt !== attempt || this.#closed) return
      this.#drop()
      this.#set(this.signIn?.pending ? 'unauthorized' : 'failed', messageOf(error))
    } finally {
      clearTimeout(timer)
    }
  }

  async #list(link: Link, signal: AbortSignal): Promise<void> {
    const options = { signal, timeout: this.#timeout, setting: 'startTimeoutMs' }
    const ask = (method: string, params: JsonObject) => link.request(method, params, options)
    const catalogue = await readCatalogue(ask, this.#greeting, this.catalogue)
    if (JSON.stringify(catalogue) === JSON.stringify(this.catalogue)) return
    await checkSchemas(catalogue.tools, signal)
    this.catalogue = catalogue
  }

  /** However many notices come, one reading runs and at most one waits, with a pause between. */
  #refresh(link: Link, signal: AbortSignal): void {
    if (this.#stale) return
    this.#stale = true
    this.#refreshed = Promise.all([this.started, this.#refreshed]).then(async () => {
      await this.#pause
      if (this.#link !== link) return
      this.#stale = false
      const problem = await this.#list(link, signal).catch(messageOf)
      this.#pause = delay(refreshPauseMs, undefined, { signal }).catch(() => {})
      if (this.#link === link) this.#set(this.state, problem ?? undefined)
    })
  }

  #lose(link: Link, reason: string): void {
    if (this.#link !== link) return
    this.#drop()
    this.#set(this.signIn?.pending ? 'unauthorized' : 'disconnected', reason)
  }

  #drop(): void {
    const link = this.#link
    this.#link = undefined
    this.#attempt.abort()
    this.#ended = Promise.all([this.#ended, link?.close()])
  }

  #set(state: McpServerState, error?: string): void {
    this.state = state
    this.error = state === 'unauthorized' ? 'It needs a sign-in. See /mcp.' : error
    for (const watcher of this.watchers) watcher()
  }
}
