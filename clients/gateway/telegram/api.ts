import type { ApiMethods, ApiResponse, Opts } from '@grammyjs/types'
import { ProxyError, proxiedFetch, withDeadline } from 'taploop/kit'

type Methods = ApiMethods<never>

/** Calls one method of the Bot API. */
export type BotApi = <Method extends keyof Methods>(
  method: Method,
  parameters: Opts<never>[Method],
  signal?: AbortSignal,
) => Promise<ReturnType<Methods[Method]>>

/** A failed call. It holds no URL and no cause, since those have the token. */
export class BotApiError extends Error {
  /** 0 if the Bot API gave no answer. */
  readonly status: number
  readonly retryAfterSeconds: number | undefined

  constructor(message: string, status = 0, retryAfterSeconds?: number) {
    super(message)
    this.status = status
    this.retryAfterSeconds = retryAfterSeconds
  }
}

/** The bytes of the file at a path that `getFile` gave. */
export async function* botFile(
  root: string,
  token: string,
  path: string,
  signal: AbortSignal,
): AsyncIterable<Uint8Array> {
  let status = 0
  try {
    const response = await proxiedFetch(process.env)(`${root}/file/bot${token}/${path}`, { signal })
    if (response.ok) return yield* response.body ?? []
    status = response.status
    await response.body?.cancel()
  } catch {
    // It may name the address.
  }
  throw new BotApiError(`The download of a file failed! (${status || 'no whole answer'})`, status)
}

/** The Bot API at `root`, for calls that upload no file. */
export function botApi(root: string, token: string, timeoutMs: number): BotApi {
  const fetch = proxiedFetch(process.env)
  return async (method, parameters, outer = new AbortController().signal) => {
    const unanswered = new BotApiError(`Network request for '${method}' failed!`)
    const answer = await withDeadline(timeoutMs, unanswered, outer, async signal => {
      const response = await fetch(`${root}/bot${token}/${method}`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(parameters),
        signal,
      })
      return (await response.json()) as ApiResponse<never> | null
    }).catch(error => {
      // Its words name neither the token nor the proxy's login.
      if (!(error?.cause instanceof ProxyError)) return null
      throw new BotApiError(`${unanswered.message} (${error.cause.message})`)
    })

    if (!answer) throw unanswered
    if (answer.ok) return answer.result
    const words = `${answer.error_code}: ${answer.description}`.replaceAll(token, '[secret]')
    const message = `Call to '${method}' failed! (${words})`
    throw new BotApiError(message, answer.error_code, answer.parameters?.retry_after)
  }
}
