import type { PermissionOption, ToolCallUpdate } from '@agentclientprotocol/sdk'
import type { PlanProposal } from 'taploop/plugins'
import { acceptancesOf, modes, staysInPlan } from '../../common/wording/index.ts'
import type { Answer } from '../io/requests.ts'
import type { View } from './editor.ts'
import { paragraph } from './markdown.ts'

/** Asks whether to carry a plan out, as the protocol has an agent ask to switch its mode. */
export async function askPlan(
  view: View,
  proposal: PlanProposal,
  signal: AbortSignal,
): Promise<Answer> {
  const { callId: toolCallId, plan, mode } = proposal
  const { mayAccept, mayAcceptEdits, mayAskFirst } = acceptancesOf(proposal)
  const toolCall: ToolCallUpdate = {
    toolCallId,
    title: mayAccept ? 'Carry out this plan?' : staysInPlan,
    kind: 'switch_mode',
    status: 'pending',
    content: [paragraph(plan)],
  }
  const options: PermissionOption[] = [
    { optionId: 'accept', kind: 'allow_once', name: `Yes, in the mode "${modes[mode].label}"` },
    { optionId: 'accept-edits', kind: 'allow_always', name: 'Yes, and accept edits' },
    { optionId: 'default', kind: 'allow_once', name: 'Yes, but ask before edits and commands' },
    { optionId: 'reject', kind: 'reject_once', name: 'No, stay in plan mode' },
    { optionId: 'revise', kind: 'reject_once', name: 'No, and say what to change' },
  ]
  const isOffered: Record<string, boolean> = {
    accept: mayAccept,
    'accept-edits': mayAcceptEdits,
    default: mayAskFirst,
    reject: true,
    revise: view.hasForms,
  }
  const offered = options.filter(({ optionId }) => isOffered[optionId])
  const decision = await view.choose(toolCall, offered, signal)
  if (decision === 'accept-edits' || decision === 'default')
    return ['plan.respond', { decision: 'accept', mode: decision }]
  if (decision !== 'revise') return ['plan.respond', { decision }]
  const feedback = await view.words(toolCallId, 'What should change in the plan?', signal)
  return ['plan.respond', feedback ? { decision, feedback } : { decision: 'reject' }]
}
