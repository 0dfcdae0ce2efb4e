import type { Session } from 'taploop'
import type { ApprovalRequest } from 'taploop/plugins'
import {
  fileTitleOf,
  grantText,
  quotesOf,
  reasonsOf,
  wholeDiff,
} from '../../common/conversation/approvals.ts'
import { escapeInvisible } from '../../common/conversation/text.ts'
import { say } from '../io/print.ts'
import { isInstruction, question } from '../io/question.ts'
import type { PromptQueue } from './prompt-queue.ts'

type Answer = { readonly decision: string; readonly feedback?: string }

/** Puts the session's requests for approval to the person at the terminal. */
export function answerApprovals(session: Session, prompts: PromptQueue): void {
  session.on(event => {
    if (event.type === 'approval.resolved') prompts.end(event.id)
    if (event.type !== 'approval.requested' && event.type !== 'approval.updated') return
    // An update asks afresh, so that the answer is always to what was shown.
    prompts.begin(event.id, async signal => {
      if (event.type === 'approval.updated') say('\n  After a closer look:', 'dim')
      show(event, session.cwd)
      const answer = await ask(event, signal)
      const { id, revision } = event
      if (answer) await session.call('approval.respond', { id, revision, ...answer })
    })
  })
}

async function ask(request: ApprovalRequest, signal: AbortSignal): Promise<Answer | undefined> {
  const offers = (decision?: string): boolean => request.decisions.some(each => each === decision)
  const prompt = `  Allow? [y]es,${offers('always') ? ' [a]lways,' : ''} [n]o, or say what to do instead: `
  const read = (line: string): Answer | undefined => {
    const answer = answerIn(line)
    return offers(answer?.decision) ? answer : undefined
  }
  const answer = await question(prompt, read, signal)
  return signal.aborted ? undefined : (answer ?? { decision: 'reject' })
}

function answerIn(line: string): Answer | undefined {
  if (/^y(es)?$/i.test(line)) return { decision: 'once' }
  if (/^a(lways)?$/i.test(line)) return { decision: 'always' }
  if (/^no?$/i.test(line)) return { decision: 'reject' }
  return isInstruction(line) ? { decision: 'redirect', feedback: line } : undefined
}

const named = (text: string): string => `  ${escapeInvisible(text, 'line')}`

/** Behind a bar, no line of the model's can pass for a part of the request. */
const barred = (text: string): string => `  │ ${text.replaceAll('\n', '\n  │ ')}`

/** In full, never shortened: this is what the person agrees to. */
function show(request: ApprovalRequest, cwd: string | undefined): void {
  const { agentId, asks, warning, grants, decisions } = request
  if (agentId !== 'main') say('  A sub-agent asks:')
  for (const { title, texts } of quotesOf(request, cwd)) {
    say(named(title))
    for (const { label, text } of texts) {
      if (label !== undefined) say(named(`${label}:`), 'dim')
      say(barred(escapeInvisible(text, 'quote')))
    }
  }
  const files = asks.flatMap(({ operation }) => {
    if (operation?.kind !== 'read' && operation?.kind !== 'edit') return []
    const diff = wholeDiff(operation)?.replaceAll('\r\n', '\n').replace(/\n$/, '')
    return named(fileTitleOf(operation, cwd)) + (diff ? `\n${barred(escapeInvisible(diff))}` : '')
  })
  for (const file of new Set(files)) say(file)
  for (const reason of reasonsOf(request)) say(named(reason))
  if (warning) say(named(`Warning: ${warning}`), 'red')
  for (const grant of decisions.includes('always') ? grants : [])
    say(named(`"Always" allows ${grantText(grant)}`), 'dim')
}
