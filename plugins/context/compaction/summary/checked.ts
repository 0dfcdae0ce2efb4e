import { abortable, messageOf, TaploopError } from 'taploop'
import { formatDuration, Summariser, type SummaryJob, textTokens } from 'taploop/kit'
import { setups } from '../settings.ts'
import { within } from '../shrink.ts'
import { stateOf } from '../state.ts'
import { summariseByModel } from './summariser.ts'

/** In estimated tokens. */
interface Bounds {
  /** The size of what the summary stands in for. */
  readonly replaces: number
  /** A longer summary loses its middle. */
  readonly most: number
}

/** Runs any summariser under the time limit, and throws unless its text is fit to keep. */
export async function checkedSummary(
  job: Omit<SummaryJob, 'signal'>,
  { replaces, most }: Bounds,
): Promise<string> {
  const returned: unknown = await inTime(job)
  const summary = typeof returned === 'string' ? returned.trim() : ''
  if (summary === '') throw new TaploopError('summary_empty', 'The summariser gave no text.')
  if (textTokens(summary) >= replaces)
    throw new TaploopError('summary_no_smaller', 'The summary is no shorter than what it covers.')
  return within(summary, most)
}

async function inTime(job: Omit<SummaryJob, 'signal'>): Promise<string> {
  const { settings, optional } = setups.of(job.agent)
  const { timeoutMs } = settings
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
    const summariser = optional(Summariser) ?? { summarise: summariseByModel }
    return await abortable(Promise.resolve(summariser.summarise({ ...job, signal })), signal)
  } catch (error) {
    if (error instanceof TaploopError) throw error
    throw new TaploopError('summary_failed', `The summariser failed: ${messageOf(error)}`)
  } finally {
    clearTimeout(timer)
  }
}
