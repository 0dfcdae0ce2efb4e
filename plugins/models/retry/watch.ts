import { abortable, type Delta, type ModelRequest, type Reply } from 'taploop'
import { formatDuration, type ModelHandler } from 'taploop/kit'
import { Timeout } from './failure.ts'
import type { Policy } from './policy.ts'

/** A server may open a reply with a few events before it has read the prompt. More are output. */
const openingEvents = 6

/** Makes one attempt. It ends when the model is silent for too long, whatever the adapter does. */
export async function watched(
  next: ModelHandler,
  request: ModelRequest,
  { firstTokenMs, silenceMs, model }: Policy & { readonly model: string },
): Promise<Reply> {
  request.signal.throwIfAborted()
  const controller = new AbortController()
  const { signal } = controller
  const interrupt = (): void => controller.abort(request.signal.reason)
  const limit = (ms: number, code: string, what: string, option: string): NodeJS.Timeout =>
    setTimeout(() => {
      const message = `"${model}" ${what} for ${formatDuration(ms)}. If it is only slow, raise retry.${option}.`
      controller.abort(new Timeout(code, message))
    }, ms)

  let timer = limit(firstTokenMs, 'first_token_timeout', 'sent no token', 'firstTokenMs')
  let events = 0
  let begun = false
  let over = false
  const onDelta = (delta: Delta): void => {
    if (over || signal.aborted) return
    if (begun || ('text' in delta ? delta.text === '' : ++events <= openingEvents)) timer.refresh()
    else {
      begun = true
      clearTimeout(timer)
      timer = limit(silenceMs, 'stream_stalled', 'was silent in mid-reply', 'silenceMs')
    }
    request.onDelta(delta)
  }

  request.signal.addEventListener('abort', interrupt)
  try {
    return await abortable(next({ ...request, signal, onDelta }), signal)
  } catch (error) {
    // An adapter may put the abort into words of its own.
    signal.throwIfAborted()
    controller.abort(error)
    throw error
  } finally {
    over = true
    clearTimeout(timer)
    request.signal.removeEventListener('abort', interrupt)
  }
}
