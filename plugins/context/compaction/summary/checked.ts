import { messageOf, TaploopError } from 'taploop'
import { formatDuration, Summariser, type SummaryJob, textTokens, withDeadline } from 'taploop/kit'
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
  const message = `The summary took more than ${formatDuration(timeoutMs)}. Raise compaction.timeoutMs, or configure a quick model.`
  const late = new TaploopError('summary_timeout', message)
  try {
    const summariser = optional(Summariser) ?? { summarise: summariseByModel }
    return await withDeadline(timeoutMs, late, job.agent.signal, signal => {
      stateOf(job.agent).deadline = signal
      return summariser.summarise({ ...job, signal })
    })
  } catch (error) {
    if (error instanceof TaploopError) throw error
    throw new TaploopError('summary_failed', `The summariser failed: ${messageOf(error)}`)
  } finally {
    stateOf(job.agent).deadline = undefined
  }
}
