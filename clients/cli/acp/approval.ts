import type { PermissionOption, ToolCallContent } from '@agentclientprotocol/sdk'
import type { ToolEvent } from 'taploop'
import type { ApprovalRequest } from 'taploop/plugins'
import {
  type ApprovalChoice,
  type ApprovalText,
  addsInvisible,
  approvalChoicesOf,
  decisionLabels,
  describeApproval,
  escapeInvisible,
  type FileText,
  headedQuotes,
  leavesSandbox,
  oneLine,
  responseFor,
} from '../../common/wording/index.ts'
import type { Answer } from '../io/requests.ts'
import type { Calls } from './calls.ts'
import { describeCall, originals } from './describe.ts'
import { changeOf } from './diffs.ts'
import type { View } from './editor.ts'
import { quoted } from './markdown.ts'

/** `quoted` spells characters out, and a second pass would take a tab's mark for one. */
const spelledLater = (text: string, kind?: string): string =>
  kind === 'line' ? text.replaceAll('\n', '\\n') : text

const withoutIt = 'Do not do this, in this way or another. Go on with the rest of the task.'

/** Asks whether a call may run. */
export async function askApproval(
  view: View,
  calls: Calls,
  request: ApprovalRequest,
  signal: AbortSignal,
): Promise<Answer> {
  const { agentId, call, revision } = request
  const text = describeApproval(request, view.cwd)
  const { warning } = text
  const described = describeCall(call, view.cwd, (request as ToolEvent).display)
  const title = described.title + (leavesSandbox(call) ? ' (outside the sandbox)' : '')
  const toolCall = calls.show(agentId, {
    ...described,
    // Some editors show nothing but the title.
    title: warning ? `${title} (Warning: ${oneLine(warning)})` : title,
    status: 'pending',
    content: contentOf(
      describeApproval(request, view.cwd, spelledLater),
      originals.get(call.input),
    ),
  })
  const decision = await view.choose(
    toolCall,
    optionsOf(approvalChoicesOf(request), text, view.hasForms),
    signal,
  )
  if (decision !== 'redirect') return ['approval.respond', { ...responseFor(decision), revision }]
  const feedback = view.hasForms
    ? await view.words(toolCall.toolCallId, 'What should be done instead?', signal)
    : withoutIt
  return ['approval.respond', feedback ? { decision, feedback } : { decision: 'reject' }]
}

function optionsOf(
  decisions: readonly ApprovalChoice[],
  { grants }: ApprovalText,
  hasForms: boolean,
): PermissionOption[] {
  const { once, always, reject, redirect, sandbox } = decisionLabels
  const all: Record<ApprovalChoice, Omit<PermissionOption, 'optionId'>> = {
    once: { kind: 'allow_once', name: once.answer },
    always: { kind: 'allow_always', name: `${always.answer} ${grants.join(', and ')}` },
    reject: { kind: 'reject_once', name: reject.answer },
    redirect: {
      kind: 'reject_once',
      name: hasForms ? redirect.answer : 'No, but go on without it',
    },
    sandbox: { kind: 'allow_always', name: sandbox.answer },
  }
  return decisions.map(optionId => ({ optionId, ...all[optionId] }))
}

function contentOf(text: ApprovalText, texts?: ReadonlyMap<string, string>): ToolCallContent[] {
  const { warning, files, purpose, reasons } = text
  return [
    ...(warning ? [quoted('Warning:', warning)] : []),
    ...headedQuotes(text).map(quote => quoted(quote.heading, quote.text)),
    ...files.flatMap(file => fileContent(file, texts?.get(file.raw.path))),
    ...(purpose ? [quoted(purpose)] : []),
    ...(reasons.length > 0 ? [quoted('Why it asks:', reasons.join('\n'))] : []),
  ]
}

/** An editor's own diff names the file, but may hide a character, and where a link leads. */
function fileContent({ title, diff, raw }: FileText, original?: string): ToolCallContent[] {
  const change = raw.diff && changeOf(raw.path, raw.diff, original)
  if (!raw.diff || !change) return [quoted(title, diff)]
  if (addsInvisible(raw.diff))
    return [quoted(`${title}, with invisible characters:`, diff), ...change.content]
  // To an editor, a file that is deleted looks like one that is emptied.
  const isPlain =
    !title.startsWith('Delete ') &&
    raw.path === raw.realPath &&
    escapeInvisible(raw.path, 'line') === raw.path
  return isPlain ? change.content : [quoted(title), ...change.content]
}
