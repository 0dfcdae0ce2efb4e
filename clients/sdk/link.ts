import { ClientError, errorFrom, isTransient } from './errors.ts'
import { Listeners } from './listeners.ts'
import { backoff, type Settings } from './options.ts'
import { Requests } from './requests.ts'
import { dialerFor, type Frame, helloId, openSocket, pingId, type Socket } from './socket.ts'
import type { ConnectionState } from './types.ts'

/** The server's answer to `hello`. */
interface Welcome {
  readonly protocol: number
  readonly tenant: string
  readonly limits?: { readonly requestBytes?: number }
}

/** Keeps one connection up, until it is closed or gives up. */
export class Link {
  readonly requests: Requests
  readonly states = new Listeners<ConnectionState>(error => console.error(error))
  /** `undefined` until the first connection is made. */
  state: ConnectionState | undefined
  tenant = ''
  readonly #settings: Settings
  #dial!: Awaited<ReturnType<typeof dialerFor>>
  #socket: Socket | undefined
  #timer: ReturnType<typeof setTimeout> | undefined
  #outage: { readonly since: number; readonly attempt: number } | undefined
  /** A long frame on a slow link looks like silence, so this doubles until a ping is answered. */
  #patience = 1

  constructor(settings: Settings) {
    this.#settings = settings
    this.requests = new Requests(settings)
  }

  /** Makes the first connection. A wrong address or credential is not tried again. */
  async open(): Promise<void> {
    this.#dial = await dialerFor(this.#settings)
    return new Promise((resolve, reject) => {
      const off = this.states.add(state => {
        off()
        if (state.type === 'failed') reject(state.error)
        else resolve()
      })
      this.#connect()
    })
  }

  close(): void {
    const message = 'This client is closed. Turns that were running go on; connect again for them.'
    this.#end({ type: 'closed' }, new ClientError('client_closed', message))
  }

  #connect(): void {
    this.#socket = openSocket(this.#dial(), this.#settings, {
      patience: () => this.#patience,
      frame: frame => this.#receive(frame),
      lost: (error, why) => {
        if (why === 'silent' && this.state?.type === 'connected')
          this.#patience = Math.min(2 * this.#patience, 16)
        if (this.state) this.#retry(error)
        else this.#fail(error)
      },
    })
  }

  #receive(frame: Frame): void {
    const error = frame.error && errorFrom(frame.error)
    if (error?.code === 'unauthenticated' && !error.plugin) this.#fail(error)
    else if (frame.id === pingId) this.#patience = 1
    else if (frame.id !== helloId) this.requests.receive(frame)
    else if (!error) this.#welcome(frame.result as unknown as Welcome)
    else if (isTransient(error) || (this.state && error.code !== 'access_denied'))
      this.#retry(error)
    else this.#fail(error)
  }

  #welcome(welcome: Welcome): void {
    if (welcome?.protocol !== 1) {
      const message = 'The server speaks another version of the protocol. Update Taploop.'
      this.#fail(new ClientError('unsupported_protocol', message))
      return
    }
    this.tenant = welcome.tenant
    this.#outage = undefined
    this.requests.resume(this.#socket as Socket, welcome.limits?.requestBytes)
    this.#set({ type: 'connected' })
  }

  #retry(error: ClientError): void {
    this.#disconnect()
    const { since = Date.now(), attempt: before = 0 } = this.#outage ?? {}
    const attempt = before + 1
    if (Date.now() - since >= this.#settings.giveUpMs) {
      const message = `Gave up after ${attempt} attempts. Connect again to go on. ${error.message}`
      this.#fail(new ClientError('connection_lost', message, { cause: error }))
      return
    }
    this.#outage = { since, attempt }
    this.#timer = setTimeout(() => this.#connect(), backoff(this.#settings, attempt))
    if (this.state) this.#set({ type: 'reconnecting', attempt, error })
  }

  #fail(error: ClientError): void {
    this.#end({ type: 'failed', error }, error)
  }

  #end(state: ConnectionState, error: ClientError): void {
    if (this.state?.type === 'closed' || this.state?.type === 'failed') return
    this.#disconnect()
    this.requests.end(error)
    this.#set(state)
  }

  #disconnect(): void {
    clearTimeout(this.#timer)
    this.#socket?.close()
    this.#socket = undefined
    this.requests.suspend()
  }

  #set(state: ConnectionState): void {
    this.state = state
    this.states.tell(state)
  }
}
