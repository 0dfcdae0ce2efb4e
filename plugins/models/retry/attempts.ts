import { type ActiveAgent, abortable, errorInfo, type ModelRequest, type Reply } from 'taploop'
import { formatDuration, type ModelHandler } from 'taploop/kit'
import { isFailure, withRemark } from './failure.ts'
import { type Policy, timesAllowed, waitAfter } from './policy.ts'
import { watched } from './watch.ts'

/** The policy, with the model that it is applied to. */
export interface ModelPolicy extends Policy {
  readonly model: string
  /** It has answered before. */
  readonly proven: boolean
}

/** Asks one model until it answers, or there is no point in asking again. */
export async function askWithRetries(
  next: ModelHandler,
  request: ModelRequest,
  modelPolicy: ModelPolicy,
  agent: ActiveAgent,
): Promise<Reply> {
  const start = performance.now()
  const codes: string[] = []
  for (;;) {
    try {
      return await watched(next, request, modelPolicy)
    } catch (error) {
      // What a person has seen before interrupting is kept, so it is not withdrawn.
      request.signal.throwIfAborted()
      if (!isFailure(error)) throw error
      request.onDelta({ type: 'reset' })

      const tries = codes.push(error.code)
      const tried = tries === 1 ? 'Tried once.' : `Tried ${tries} times.`
      if (!error.retryable) throw tries === 1 ? error : withRemark(error, tried)
      const asked = error.retryAfterMs
      if (asked !== undefined && asked > modelPolicy.maxWaitMs) {
        const advice = `Come back in ${formatDuration(asked)}: the server asks for a longer wait than retry.maxWaitMs.`
        throw withRemark(error, `${tried} ${advice}`)
      }
      const times = codes.filter(code => code === error.code).length
      const allowed = timesAllowed(error, modelPolicy.proven, performance.now() - start)
      if (tries >= modelPolicy.attempts || times >= allowed) throw withRemark(error, tried)

      const waitMs = waitAfter(tries, asked, modelPolicy)
      agent.emit({
        type: 'model.retrying',
        model: modelPolicy.model,
        purpose: request.purpose,
        attempt: tries + 1,
        waitMs,
        error: errorInfo(error),
      })
      await sleep(waitMs, request.signal)
    }
  }
}

function sleep(ms: number, signal: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout | undefined
  const slept = new Promise<void>(resolve => {
    timer = setTimeout(resolve, ms)
  })
  return abortable(slept, signal).finally(() => clearTimeout(timer))
}
