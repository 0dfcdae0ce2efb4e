import { type Agent, type PluginInstance, TaploopError } from 'taploop'
import type { UiRequest, UiResponse, UiStatus } from 'taploop/kit'
import { currentTurn, defineSessionValue, head, Pending } from 'taploop/kit'
import { requestEvents } from './events.ts'

/** A plugin that uses the service. */
export type User = Pick<PluginInstance, 'name' | 'removal'>

const maxOpen = 20

/** That of the session which an agent belongs to. */
export const uis = defineSessionValue<SessionUi>()

/** One session's open requests and status line. */
export class SessionUi {
  readonly requests = new Pending<UiRequest, UiResponse>(requestEvents)
  readonly main: Agent
  #canAsk = false
  #open: readonly AbortController[] = []
  #statuses: Map<User, string> | undefined

  constructor(main: Agent) {
    this.main = main
  }

  startAsking(): void {
    this.#canAsk = true
  }

  stopAsking(): void {
    this.#canAsk = false
    this.withdrawAll()
  }

  withdrawAll(): void {
    for (const each of this.#open) each.abort()
  }

  /** Gives nothing if nobody is there, or the request is withdrawn. */
  async ask(user: User, request: UiRequest, given?: AbortSignal): Promise<UiResponse | undefined> {
    // Code of this session may have been called from a turn of another.
    const turn = currentTurn()?.main === this.main ? currentTurn() : undefined
    if (!this.#canAsk) {
      this.#tellUnasked(request)
      return undefined
    }
    if (this.#open.length >= maxOpen)
      throw new TaploopError(
        'too_many_requests',
        `${maxOpen} requests are already waiting for an answer. Try again when one is answered.`,
      )
    const withdrawal = new AbortController()
    const withdraw = (): void => withdrawal.abort()
    for (const signal of [given ?? turn?.signal, user.removal]) {
      if (signal?.aborted) return undefined
      signal?.addEventListener('abort', withdraw, { signal: withdrawal.signal })
    }
    this.#open = [...this.#open, withdrawal]
    try {
      const agentName = turn?.traits.agentName
      const named = agentName ? { ...request, agentName } : request
      return await this.requests.ask(turn ?? this.main, named, withdrawal.signal)
    } catch (error) {
      if (withdrawal.signal.aborted) return undefined
      throw error
    } finally {
      withdraw()
      this.#open = this.#open.filter(each => each !== withdrawal)
    }
  }

  #tellUnasked(request: UiRequest): void {
    const { plugin, kind } = request
    const asked = kind === 'questions' ? (request.questions[0]?.question ?? '') : request.message
    const outcome = kind === 'confirm' ? 'which counts as no' : 'so it got no answer'
    const message = `${plugin} asked ${JSON.stringify(head(asked, 200))}. Nobody is there to ask, ${outcome}.`
    this.main.emit({ type: 'diagnostic', level: 'info', code: 'nobody_to_ask', message, plugin })
  }

  statuses(): UiStatus[] {
    const shown = [...(this.#statuses ?? [])].filter(([, text]) => text !== '')
    return shown.map(([{ name }, text]) => ({ plugin: name, text }))
  }

  setStatus(user: User, text: string): void {
    if (user.removal?.aborted) text = ''
    const before = this.#statuses?.get(user)
    if (text === (before ?? '')) return
    if (before === undefined)
      user.removal?.addEventListener('abort', () => {
        this.setStatus(user, '')
        this.#statuses?.delete(user)
      })
    this.#statuses ??= new Map()
    this.#statuses.set(user, text)
    this.main.emit({ type: 'ui.status', statuses: this.statuses() })
  }
}
