import { noUsage, type TurnResult } from 'taploop'
import type { SendParams, SendResult } from '../types.ts'
import { SendFiles } from './send-files.ts'

/** How a turn ends that the server did not live to finish. */
export const lostTurn: TurnResult = {
  status: 'failed',
  text: '',
  usage: noUsage,
  error: {
    code: 'turn_lost',
    message:
      'The server stopped before this turn ended. Part of it may have been done, so look at the session before you send again.',
  },
}

/** The result for input that is taken back before the engine has seen it. */
export function unsent(input: SendParams['input']): TurnResult {
  const returned = typeof input === 'string' ? [{ type: 'text', text: input } as const] : input
  return { status: 'interrupted', text: '', usage: noUsage, returned }
}

/**
 * A session's sends. Each is noted on disk before the input goes to the engine, and again with its
 * result. So none is forgotten, and none costs memory once it has ended.
 */
export class Sends {
  readonly running = new Map<string, { answer: Promise<SendResult>; abort(): void }>()
  readonly #files: SendFiles
  readonly #retry: (write: () => void) => Promise<void>

  /** `retry` repeats a write until the disk has room for it. */
  constructor(folder: string, retry: (write: () => void) => Promise<void>) {
    this.#files = new SendFiles(folder)
    this.#retry = retry
  }

  /** The result of this request, if it has been made before. */
  find(requestId: string, lastEvent: number): Promise<SendResult> | SendResult | undefined {
    const running = this.running.get(requestId)
    if (running) return running.answer
    const found = this.#files.find(requestId)
    return found === 'started' ? { ...lostTurn, lastEvent } : found
  }

  /** `send` starts before this resolves. If it rejects, nothing ran, and the id is free again. */
  async run(
    requestId: string,
    send: (signal: AbortSignal) => Promise<TurnResult>,
    flush: () => Promise<number>,
  ): Promise<{ readonly answer: Promise<SendResult> }> {
    await this.#files.start(requestId)
    const controller = new AbortController()
    const answered = send(controller.signal)
      .catch(async error => {
        await this.#retry(() => this.#files.withdraw(requestId))
        throw error
      })
      .then(async result => {
        const answer = { ...result, lastEvent: await flush() }
        await this.#retry(() => this.#files.end(requestId, answer))
        return answer
      })
      .finally(() => this.running.delete(requestId))
    this.running.set(requestId, { answer: answered, abort: () => controller.abort() })
    return { answer: answered }
  }
}
