import type { PermissionOption, ToolCallContent } from '@agentclientprotocol/sdk'
import type { ApprovalRequest, Decision, Examined } from 'taploop/plugins'
import {
  addsInvisible,
  escapeInvisible,
  fileTitleOf,
  grantText,
  quotesOf,
  reasonsOf,
  wholeDiff,
} from '../../common/conversation/index.ts'
import { oneLine } from '../io/print.ts'
import type { Calls } from './calls.ts'
import { describeCall } from './describe.ts'
import { changeOf } from './diffs.ts'
import type { View } from './editor.ts'
import { quoted } from './markdown.ts'
import type { Answer } from './requests.ts'

const withoutIt = 'Do not do this, in this way or another. Go on with the rest of the task.'

const named = (text: string): string => escapeInvisible(text, 'line')

/** Asks whether a call may run. */
export async function askApproval(
  view: View,
  calls: Calls,
  request: ApprovalRequest,
  signal: AbortSignal,
): Promise<Answer> {
  const { agentId, call, warning, revision } = request
  const described = describeCall(call, calls.cwd)
  const toolCall = calls.show(agentId, {
    ...described,
    // Some editors show nothing but the title.
    title: warning ? `${described.title} (Warning: ${oneLine(named(warning))})` : described.title,
    status: 'pending',
    content: evidenceOf(request, calls),
  })
  const decision = await view.choose(toolCall, optionsOf(request, view.hasForms), signal)
  if (decision !== 'redirect') return ['approval.respond', { decision, revision }]
  const feedback = view.hasForms
    ? await view.words(toolCall.toolCallId, 'What should be done instead?', signal)
    : withoutIt
  return ['approval.respond', feedback ? { decision, feedback } : { decision: 'reject' }]
}

function optionsOf({ decisions, grants }: ApprovalRequest, hasForms: boolean): PermissionOption[] {
  const all: Record<Decision, Omit<PermissionOption, 'optionId'>> = {
    once: { kind: 'allow_once', name: 'Yes, this once' },
    always: {
      kind: 'allow_always',
      name: `Always allow ${grants.map(grantText).map(named).join(', and ')}`,
    },
    reject: { kind: 'reject_once', name: 'No, and stop' },
    redirect: {
      kind: 'reject_once',
      name: hasForms ? 'No, and say what to do instead' : 'No, but go on without it',
    },
  }
  return decisions.map(optionId => ({ optionId, ...all[optionId] }))
}

/** What the call would do, in full, and why it asks: this is what the person agrees to. */
function evidenceOf(request: ApprovalRequest, calls: Calls): ToolCallContent[] {
  const { call, asks, warning } = request
  const original = calls.originals.get(call.input)
  const quotes = quotesOf(request, calls.cwd).flatMap(({ title, texts }) =>
    texts.length === 0
      ? quoted(title)
      : texts.map(({ label, text }) =>
          quoted(label === undefined ? `${title}:` : `${title}, ${label}:`, text),
        ),
  )
  const files = new Map(
    asks.flatMap(({ operation }) =>
      operation?.kind === 'read' || operation?.kind === 'edit'
        ? [[fileTitleOf(operation, calls.cwd), operation] as const]
        : [],
    ),
  )
  const reasons = reasonsOf(request).map(named)
  return [
    ...(warning ? [quoted('Warning:', warning)] : []),
    ...quotes,
    ...[...files].flatMap(([title, operation]) => fileEvidence(title, operation, original)),
    ...(reasons.length > 0 ? [quoted('Why it asks:', reasons.join('\n'))] : []),
  ]
}

/** An editor's own diff names the file, but may hide a character, and where a link leads. */
function fileEvidence(
  title: string,
  operation: Examined<'read' | 'edit'>,
  original: string | undefined,
): ToolCallContent[] {
  const { path, realPath } = operation
  const diff = wholeDiff(operation)
  const change = diff && changeOf(path, diff, original)
  if (!diff || !change) return [quoted(title, diff)]
  if (addsInvisible(diff))
    return [quoted(`${title}, with invisible characters:`, diff), ...change.content]
  const isPlain = path === realPath && named(path) === path
  return isPlain ? change.content : [quoted(title), ...change.content]
}
