import type { ApprovalRequest, PlanProposal, Question } from 'taploop/plugins'
import {
  fileTitleOf,
  grantText,
  quotesOf,
  reasonsOf,
  wholeDiff,
} from '../../common/conversation/approvals.ts'
import { clip, escapeControls, escapeInvisibleInChat, oneLine } from '../text.ts'
import type { Outgoing } from '../types.ts'

/** What an ask shows, before it is split into messages. */
export interface Card extends Omit<Outgoing, 'buttons'> {
  /** Each button's choice and label. */
  readonly choices: readonly (readonly [string, string])[]
}

const maxNote = 800
const decisions = {
  once: 'Yes, this once',
  always: 'Always',
  reject: 'No, and stop',
  redirect: 'No, I will say what to do',
}

/** What a call would do, in full, and why it asks: this is what the person agrees to. */
export function approvalCard(request: ApprovalRequest): Card {
  const { call, warning, grants, agentId } = request
  const reasons = reasonsOf(request).map(named)
  const warned = warning ? [`Warning: ${clip(named(warning), 400)}`] : []
  const lasting = `Always allows ${named(grants.map(grantText).join('; '))}`
  // A grant that there is no room to spell out is not offered.
  const mayLast =
    request.decisions.includes('always') && [...warned, lasting].join('\n').length < maxNote
  return {
    title: `Allow ${oneLine(call.name, 50)}${agentId === 'main' ? '' : ', for a sub-agent'}?`,
    text: [...quoteLines(request), ...fileLines(request)].join('\n'),
    code: true,
    note: clip([...warned, ...(mayLast ? [lasting] : []), ...reasons].join('\n'), maxNote),
    choices: request.decisions
      .filter(decision => decision !== 'always' || mayLast)
      .map(decision => [decision, decisions[decision]]),
  }
}

/** On one line, so that a path or a name cannot add lines of its own. */
function named(text: string): string {
  return escapeInvisibleInChat(text, 'line')
}

/** Behind a bar, no line of the model's can pass for a heading. */
function barred(text: string, kind?: 'quote'): string {
  return `│ ${escapeInvisibleInChat(text, kind).replaceAll('\n', '\n│ ')}`
}

function quoteLines(request: ApprovalRequest): string[] {
  return quotesOf(request, undefined).flatMap(({ title, texts }) => [
    named(title),
    ...texts.flatMap(({ label, text }) => [
      ...(label === undefined ? [] : [`${named(label)}:`]),
      barred(text, 'quote'),
    ]),
  ])
}

function fileLines({ asks }: ApprovalRequest): Set<string> {
  const files = asks.flatMap(({ operation }) => {
    if (operation?.kind !== 'read' && operation?.kind !== 'edit') return []
    const diff = wholeDiff(operation)?.replace(/\n$/, '')
    return named(fileTitleOf(operation, undefined)) + (diff ? `\n${barred(diff)}` : '')
  })
  return new Set(files)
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
