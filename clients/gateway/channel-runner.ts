import { randomUUID } from 'node:crypto'
import { messageOf, TaploopError } from 'taploop'
import type { hosting } from 'taploop/server'
import { oneLine } from '../common/wording/index.ts'
import { RateLimiter } from './rate-limiter.ts'
import type {
  Address,
  ChannelEntry,
  ChannelFailure,
  ChannelHost,
  ChannelState,
  Outgoing,
} from './types.ts'
import { backOff, pause } from './waits.ts'

/** What all channels of a gateway share. */
export interface ChannelContext {
  readonly log: hosting.Log
  readonly secrets: readonly string[]
  /** Aborted when nothing more may be received, and later when nothing more may be sent. */
  readonly receiving: AbortSignal
  readonly sending: AbortSignal
}

/** A channel at work: its pace, and how it is doing. */
export class ChannelRunner {
  readonly name: string
  readonly entry: ChannelEntry
  readonly limiter: RateLimiter
  readonly log: hosting.Log
  isStarted = false
  readonly #context: ChannelContext
  #problem: string | undefined

  constructor(name: string, entry: ChannelEntry, context: ChannelContext) {
    this.name = name
    this.entry = entry
    this.#context = context
    this.limiter = new RateLimiter(entry.channel.limits, context.sending)
    this.log = (level, event, fields) => context.log(level, event, { channel: name, ...fields })
  }

  get state(): Omit<ChannelState, 'waiting'> {
    const { name } = this
    if (this.#context.receiving.aborted) return { name, status: 'stopped' }
    if (this.#problem) return { name, status: 'failing', problem: this.#problem }
    const { groupAdvice } = this.entry.channel
    return {
      name,
      status: this.isStarted ? 'running' : 'starting',
      ...(groupAdvice && { groupAdvice }),
    }
  }

  /** Throws if the platform refuses the bot. If it is only out of reach, goes on trying. */
  async start(handlers: Pick<ChannelHost, 'message' | 'press'>): Promise<void> {
    const signal = this.#context.receiving
    const attempt = async (): Promise<void> => {
      await this.entry.channel.start({ ...handlers, signal, report: error => this.#report(error) })
      this.isStarted = true
      this.#problem = undefined
      this.log('info', 'channel.started')
      const advice = this.entry.channel.groupAdvice
      if (advice) this.log('warning', 'channel.limited', { advice })
    }
    const persist = async (first: unknown): Promise<void> => {
      this.#report(first)
      for (let failures = 1; !this.isStarted; failures++) {
        await pause(backOff(failures), signal)
        if (signal.aborted) return
        await attempt().catch(error => this.#report(error))
      }
    }
    await attempt().catch((error?: ChannelFailure) => {
      if (!error?.permanent) return void persist(error)
      const message = `The channel "${this.name}" was refused: ${this.explain(error)}. Check its settings.`
      throw new TaploopError('channel_refused', message)
    })
  }

  /** Sends what must not be stored. It tries again only where that cannot make a second message. */
  async sendOnce(to: Address, message: Outgoing): Promise<void> {
    for (let tries = 3; tries > 0; tries--) {
      try {
        await this.limiter.run(to, () =>
          this.entry.channel.send(to, message, { key: randomUUID() }),
        )
        return
      } catch (error) {
        this.log('warning', 'send.failed', { problem: this.explain(error) })
        if ((error as ChannelFailure)?.retryMs === undefined) return
      }
    }
  }

  /** An error's words, fit for the log. */
  explain(error: unknown): string {
    const blank = (text: string, secret: string): string => text.replaceAll(secret, '[secret]')
    return oneLine(this.#context.secrets.reduce(blank, messageOf(error)), 300).replace(/\.$/, '')
  }

  #report(error: unknown): void {
    const problem = error === undefined ? undefined : this.explain(error)
    if (problem === this.#problem || this.#context.receiving.aborted) return
    this.#problem = problem
    if (problem) this.log('warning', 'channel.failing', { problem })
    else this.log('info', 'channel.recovered')
  }
}
