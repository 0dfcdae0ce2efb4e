import type { ApprovalRequest, PlanProposal, Question } from 'taploop/plugins'
import {
  decisionLabels,
  describeApproval,
  escapeControls,
  oneLine,
  subjectLines,
  truncate,
} from '../../common/wording/index.ts'
import { escapeInvisibleInChat } from '../text.ts'
import type { Outgoing } from '../types.ts'

/** What an ask shows, before it is split into messages. */
export interface Card extends Omit<Outgoing, 'buttons'> {
  /** Each button's choice and label. */
  readonly choices: readonly (readonly [string, string])[]
}

const maxNote = 800

/** What a call would do, in full, and why it asks: this is what the person agrees to. */
export function approvalCard(request: ApprovalRequest): Card {
  const described = describeApproval(request, undefined, escapeInvisibleInChat)
  const { asker, warning, always = '', reasons } = described
  const warned = warning ? [`Warning: ${truncate(warning, 400)}`] : []
  // A grant that there is no room to spell out is not offered.
  const mayLast = always !== '' && [...warned, always].join('\n').length < maxNote
  return {
    title: `Allow ${oneLine(request.call.name, 50)}${asker ? ', for a sub-agent' : ''}?`,
    text: subjectLines(described).join('\n'),
    code: true,
    note: truncate([...warned, ...(mayLast ? [always] : []), ...reasons].join('\n'), maxNote),
    choices: request.decisions
      .filter(decision => decision !== 'always' || mayLast)
      .map(decision => [decision, decisionLabels[decision].answer]),
  }
}

/** One question. Its options are spelled out in the text, since a button has little room. */
export function questionCard(
  { question, header, options, multiSelect }: Question,
  ticked: readonly number[],
): Card {
  const lines = options.map(({ label, description }, index) =>
    [`${index + 1}. ${label}`, ...(description ? [description] : [])].join(': '),
  )
  return {
    title: header ? `Question: ${oneLine(header, 50)}` : 'Question',
    text: escapeControls([question, '', ...lines].join('\n')),
    choices: [
      ...options.map(({ label }, index) => {
        const mark = multiSelect ? (ticked.includes(index) ? '☑ ' : '☐ ') : ''
        return [String(index), `${mark}${index + 1}. ${oneLine(label, 40)}`] as const
      }),
      ...(multiSelect ? [['done', 'Done'] as const] : []),
      ['words', 'I will type an answer'],
      ['decline', 'Skip'],
    ],
  }
}

/** A plan, with the mode that accepting it leads to. */
export function planCard({ plan, mode }: PlanProposal): Card {
  return {
    title: 'Plan',
    text: escapeControls(plan),
    note: `If you accept, work starts in the mode "${mode}".`,
    choices: [
      ['accept', 'Accept'],
      ['revise', 'I will say what to change'],
      ['reject', 'Reject'],
    ],
  }
}
