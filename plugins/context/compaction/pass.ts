import {
  type ActiveAgent,
  type ErrorInfo,
  errorInfo,
  type Message,
  type Prompt,
  TaploopError,
} from 'taploop'
import type { CompactionPass, CompactionReport } from 'taploop/kit'
import {
  fixedTokens,
  messagesTokens,
  messageTokens,
  promptTokens,
  sentMessages,
  withoutReasoning,
} from 'taploop/kit'
import { type Change, commit } from './commit.ts'
import { blanked, summaryNote } from './messages.ts'
import { type Plan, summaryPlan, truncationPlan } from './plan.ts'
import { type Pressure, roomFor, scaleOf } from './room.ts'
import { setups } from './settings.ts'
import { failures, stateOf } from './state.ts'
import { checkedSummary } from './summary/checked.ts'
import { viewOf } from './view.ts'

/** A summary with less room than this is not worth a request. */
const leastSummary = 100

const inputCut: ErrorInfo = {
  code: 'input_cut',
  message:
    'A message was too long for the context window, so the model sees only its start and end. ' +
    'Put long text in a file, and give its path.',
}

const cutShort: ErrorInfo = {
  code: 'summary_cut_short',
  message:
    'A budget limit stopped the last summary. Raise the limits of the plugin "budget" to get summaries.',
}

/** What one pass is to do. */
export interface PassRequest extends Pressure {
  readonly trigger: CompactionReport['trigger']
  readonly window: number
  readonly focus?: string
  /** Truncate without asking for a summary. */
  readonly skipsSummary?: boolean
  /** Neither summarise nor keep what tools gave. */
  readonly blanksResults?: boolean
  /** Do nothing unless more tokens than this can be freed. */
  readonly leastGain?: number
}

/** What came of a pass. */
export interface Outcome {
  readonly report: CompactionReport
  /** The messages to send now. */
  readonly messages: readonly Message[]
  /** Results were left out. */
  readonly blanks: boolean
}

/** Compacts an agent's history once. Gives nothing, and leaves no trace, if there is no gain. */
export async function pass(
  agent: ActiveAgent,
  prompt: Prompt,
  order: PassRequest,
): Promise<Outcome | undefined> {
  const { settings, service } = setups.of(agent)
  const state = stateOf(agent)
  const { trigger, focus, leastGain = 0 } = order
  const view = viewOf(prompt.messages, sentMessages(agent))
  const history = view.messages.filter(message => !state.restored.has(message))
  const held = messagesTokens(history)
  const before = promptTokens(prompt)
  const estimate = fixedTokens(prompt) + messagesTokens(Object.values(view).flat())
  const size = { tokens: before, estimate, fixed: estimate - held }
  const room = roomFor(settings, size, { ...order, refused: trigger === 'overflow' })

  const bare = withoutReasoning(history)
  const messages = order.blanksResults ? blanked(bare) : bare
  const blanks = messages.some((message, at) => message !== bare[at])
  const terms = { messages, request: state.turn.request, room }
  const { unfinished } = failures.of(agent)
  const truncation = truncationPlan(terms, unfinished?.soFar)
  const split = summaryPlan(terms, trigger !== 'manual')
  const freedBy = ({ kept }: Plan): number => held - messagesTokens(kept)
  const truncates = blanks || freedBy(truncation) > 0
  const resumes = unfinished !== undefined && truncates
  // What the server counted beyond any likely scale may lie in the older messages too.
  const unexplained = Math.max(0, before / scaleOf(size) - estimate)
  const replaces = freedBy(split) + unexplained - messageTokens(summaryNote('', prompt.tools))
  if (replaces < leastSummary && trigger !== 'overflow' && !blanks) return undefined
  const hasRoom = split.older.length > 0 && Math.min(room.summary, replaces) >= leastSummary
  const summarises = hasRoom && !order.skipsSummary && !resumes
  if (freedBy(summarises ? split : truncation) * scaleOf(size) <= leastGain && !blanks)
    return undefined

  const changeTo = (plan: Plan, method: Change['method'], error?: ErrorInfo): Change => ({
    method,
    error,
    messages: plan.kept,
    after: Math.round((estimate - freedBy(plan)) * scaleOf(size)),
    warning: plan.cutsUser ? inputCut : undefined,
  })
  const truncated = (error?: ErrorInfo): Change =>
    truncates && !(trigger === 'manual' && error && isUnanswered(error))
      ? changeTo(truncation, 'truncation', error)
      : { method: 'none', after: before, error }

  const watched = { trigger, focus, agent }
  if (await isStopped(watched)) return undefined

  let summary: string | undefined
  state.filesTokens = room.total / 8
  const report = await commit(agent, { trigger, before }, async () => {
    if (!summarises) return truncated(resumes ? cutShort : undefined)
    state.draft = truncates ? {} : undefined
    const job = {
      messages: split.older,
      focus,
      maxTokens: room.summary,
      model: prompt.model,
      agent,
    }
    try {
      summary = await checkedSummary(job, {
        replaces,
        most: Math.max(room.summary, room.total - messagesTokens(split.kept)),
      })
      return changeTo(
        { ...split, kept: [summaryNote(summary, prompt.tools), ...split.kept] },
        'summary',
      )
    } catch (error) {
      return truncated(errorInfo(error))
    }
  })
  state.draft = undefined
  if (report.method === 'none') return { report, messages: prompt.messages, blanks: false }
  await service.hooks.afterPass.promise(watched, summary)
  return { report, messages: [...view.before, ...sentMessages(agent), ...view.after], blanks }
}

/** Only a pass at the threshold can be done without. Any other throws if a tap stops it. */
async function isStopped(watched: CompactionPass): Promise<boolean> {
  const reason = await setups.of(watched.agent).service.hooks.beforePass.promise(watched)
  if (reason === undefined) return false
  const [code, message] = ['compaction_stopped', `The conversation was not compacted: ${reason}`]
  if (watched.trigger !== 'threshold') throw new TaploopError(code, message)
  watched.agent.emit({ type: 'diagnostic', level: 'warning', code, message })
  return true
}

/** The model was out of reach, so that asking again later may well give a summary. */
function isUnanswered({ code }: ErrorInfo): boolean {
  return !code.startsWith('summary_') && code !== 'empty_reply' && code !== 'context_overflow'
}
