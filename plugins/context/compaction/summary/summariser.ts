import { callsOf, errorInfo, type Reply, TaploopError, textOf } from 'taploop'
import type { SummaryJob } from 'taploop/kit'
import { promptTokens } from 'taploop/kit'
import { isOverflow } from '../room.ts'
import { setups, windowOf } from '../settings.ts'
import { within } from '../shrink.ts'
import { stateOf } from '../state.ts'
import { summaryPrompt } from './prompt.ts'
import { takeChunk, transcriptOf } from './transcript.ts'

/** The transcript is cut down to about this many requests, which bounds a summary's cost. */
const mostChunks = 8
const mostOverflows = 6

/** Has the `quick` model write the summary. Without it, or if it fails, the conversation's does. */
export async function summariseByModel(job: SummaryJob): Promise<string> {
  if (setups.of(job.agent).models?.names.includes('quick') && job.model !== 'quick') {
    try {
      return await withinWindow({ ...job, model: 'quick' })
    } catch (error) {
      job.signal.throwIfAborted()
      const info = errorInfo(error)
      const message = `The quick model gave no summary, so the conversation's model is asked. ${info.message}`
      job.agent.emit({ type: 'diagnostic', level: 'warning', ...info, message })
    }
  }
  return withinWindow(job)
}

/** Starts again in smaller parts if the model's window proves smaller than it was said to be. */
async function withinWindow(job: SummaryJob): Promise<string> {
  let window = await windowOf(job.agent, job.model, job.signal)
  for (let overflows = 0; ; overflows++) {
    const sent = { tokens: window }
    try {
      return await inChunks(job, window, sent)
    } catch (error) {
      if (!isOverflow(error) || overflows === mostOverflows) throw error
      const told = await windowOf(job.agent, job.model, job.signal)
      window = told < window ? told : Math.min(window, sent.tokens) / 2
    }
  }
}

/** Each request gets the next part of the transcript, and the summary of the parts before it. */
async function inChunks(
  job: SummaryJob,
  window: number,
  sent: { tokens: number },
): Promise<string> {
  const { agent, focus, model, signal } = job
  const maxTokens = Math.min(job.maxTokens, window / 6)
  const bare = { records: [], soFar: '', focus, maxTokens }
  // A quarter of the window is left for the reply and its reasoning.
  const chunkTokens = window * 0.75 - maxTokens - promptTokens(summaryPrompt(bare))
  if (chunkTokens < 200)
    throw new TaploopError('summary_no_room', "The model's window is too small to summarise in.")

  let lines = transcriptOf(job.messages, chunkTokens * mostChunks)
  let summary = ''
  const { draft } = stateOf(agent)
  while (lines.length > 0) {
    signal.throwIfAborted()
    const records = takeChunk(lines, chunkTokens)
    lines = lines.slice(records.length)
    const prompt = summaryPrompt({ ...bare, records, soFar: within(summary, maxTokens) })
    sent.tokens = promptTokens(prompt)
    summary = summaryIn(await agent.ask({ ...prompt, model }, 'compaction'))
    if (draft) draft.soFar = summary
  }
  return summary
}

function summaryIn(reply: Reply): string {
  if (reply.stop === 'refusal')
    throw new TaploopError('summary_refused', 'The model declined to summarise.')
  if (reply.stop !== 'end')
    throw new TaploopError('summary_cut_off', "The summary ran into the model's output limit.")
  // Beside a call, which some servers make though no tool is offered, text is only a preamble.
  const text = callsOf(reply).length > 0 ? '' : textOf(reply).trim()
  if (text === '') throw new TaploopError('summary_empty', 'The model answered with no summary.')
  return text
}
