import { abortable, messageOf, TaploopError } from 'taploop'
import { formatDuration, type SummaryJob, textTokens } from 'taploop/kit'
import type { Setup } from '../settings.ts'
import { within } from '../shrink.ts'
import { stateOf } from '../state.ts'

/** In estimated tokens. */
interface Bounds {
  /** The size of what the summary stands in for. */
  readonly replaces: number
  /** A longer summary loses its middle. */
  readonly most: number
}

/** Runs any summariser under the time limit, and throws unless its text is fit to keep. */
export async function checkedSummary(
  setup: Setup,
  job: Omit<SummaryJob, 'signal'>,
  { replaces, most }: Bounds,
): Promise<string> {
  const returned: unknown = await inTime(setup, job)
  const summary = typeof returned === 'string' ? returned.trim() : ''
  if (summary === '') throw new TaploopError('summary_empty', 'The summariser gave no text.')
  if (textTokens(summary) >= replaces)
    throw new TaploopError('summary_no_smaller', 'The summary is no shorter than what it covers.')
  return within(summary, most)
}

async function inTime(
  { summariser, timeoutMs }: Setup,
  job: Omit<SummaryJob, 'signal'>,
): Promise<string> {
  const limit = new AbortController()
  const message = `The summary took more than ${formatDuration(timeoutMs)}. Raise compaction.timeoutMs, or configure a quick model.`
  const timer = setTimeout(
    () => limit.abort(new TaploopError('summary_timeout', message)),
    timeoutMs,
  )
  const signal = AbortSignal.any([job.agent.signal, limit.signal])
  stateOf(job.agent).deadline = signal
  try {
    signal.throwIfAborted()
    return await abortable(Promise.resolve(summariser.summarise({ ...job, signal })), signal)
  } catch (error) {
    if (error instanceof TaploopError) throw error
    throw new TaploopError('summary_failed', `The summariser failed: ${messageOf(error)}`)
  } finally {
    clearTimeout(timer)
  }
}
