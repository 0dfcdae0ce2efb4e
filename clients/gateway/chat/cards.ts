import type { ApprovalRequest, PlanProposal, ResultView, UiLevel, UiRequest } from 'taploop/plugins'
import {
  acceptancesOf,
  approvalChoicesOf,
  counted,
  decisionLabels,
  describeApproval,
  describeRequest,
  escapeControls,
  type Field,
  oneLine,
  staysInPlan,
  subjectLines,
  titleWithAsker,
  truncate,
  viewText,
} from '../../common/wording/index.ts'
import { escapeInvisibleInChat } from '../text.ts'
import type { Outgoing } from '../types.ts'

/** What an ask shows, before it is split into messages. */
export interface Card extends Omit<Outgoing, 'buttons'> {
  readonly markdown?: boolean
  /** Each button's choice and label. */
  readonly choices: readonly (readonly [string, string])[]
}

const maxNote = 800
/** With the buttons that are no options, a message has room for this many. */
const maxOptionButtons = 8
const maxViewLines = 30

/** What a call would do, in full, and why it asks: this is what the person agrees to. */
export function approvalCard(request: ApprovalRequest): Card {
  const described = describeApproval(request, undefined, escapeInvisibleInChat)
  const { asker, warning, always = '', reasons } = described
  const warned = warning ? [`Warning: ${truncate(warning, 400)}`] : []
  // A grant that there is no room to spell out is not offered.
  const mayLast = always !== '' && [...warned, always].join('\n').length < maxNote
  const whose = asker ? `, for ${oneLine(request.agentName ?? 'a sub-agent', 40)}` : ''
  return {
    title: `Allow ${oneLine(request.call.name, 50)}${whose}?`,
    text: subjectLines(described).join('\n'),
    code: true,
    note: truncate([...warned, ...(mayLast ? [always] : []), ...reasons].join('\n'), maxNote),
    choices: approvalChoicesOf(request)
      .filter(decision => decision !== 'always' || mayLast)
      .map(decision => [decision, decisionLabels[decision].answer]),
  }
}

/** Whether a field has no button for its answer, and so waits for a message. */
export function needsTyping({ options }: Field): boolean {
  return options.length === 0 || options.length > maxOptionButtons
}

/** One field of a request. Its options are spelled out in the text, since a button has little room. */
export function requestCard(request: UiRequest, step: number, ticked: readonly number[]): Card {
  const { detail, fields } = describeRequest(request)
  const field = fields[step] as Field
  const { question, header, options, initial } = field
  const isConfirm = request.kind === 'confirm'
  const lines = options.map(({ label, description }, index) =>
    oneLine([`${index + 1}. ${label}`, ...(description ? [description] : [])].join(': ')),
  )
  const parts = [
    escapeControls(question),
    detail && quoted(detail),
    !isConfirm && lines.join('\n'),
    initial && `It is now:\n${quoted(initial)}`,
  ]
  return {
    title: [oneLine(titleWithAsker(request), 50), ...(header ? [oneLine(header, 45)] : [])].join(
      ': ',
    ),
    text: parts.filter(Boolean).join('\n\n'),
    code: Boolean(detail || initial),
    note: needsTyping(field) ? howToType(field) : undefined,
    choices: isConfirm
      ? options.map(({ label }, index) => [String(index), label])
      : [...choicesFor(field, ticked), ['decline', 'Skip']],
  }
}

/** What a typed answer is to look like. */
export function howToType({ options, isMultiple, placeholder }: Field): string {
  if (options.length === 0)
    return `Reply with your answer.${placeholder ? ` Hint: ${oneLine(placeholder)}` : ''}`
  const range = `from 1 to ${options.length}`
  return isMultiple ? `Reply with numbers ${range}, as in "1, 2".` : `Reply with a number ${range}.`
}

function choicesFor(field: Field, ticked: readonly number[]): Card['choices'] {
  const { options, isMultiple, takesText, mayBeEmpty, initial } = field
  if (needsTyping(field))
    return [
      ...(initial ? [['keep', 'Keep it'] as const] : []),
      ...(mayBeEmpty ? [['done', takesText ? 'Leave it empty' : 'None of them'] as const] : []),
    ]
  return [
    ...options.map(({ label }, index) => {
      const mark = isMultiple ? (ticked.includes(index) ? '☑ ' : '☐ ') : ''
      return [String(index), `${mark}${index + 1}. ${oneLine(label, 40)}`] as const
    }),
    ...(isMultiple ? [['done', 'Done'] as const] : []),
    ...(takesText ? [['words', 'I will type an answer'] as const] : []),
  ]
}

/** Text that is shown whole, and of which no line can pass for another part of its message. */
function quoted(text: string): string {
  return escapeInvisibleInChat(text.replaceAll('\r\n', '\n')).replace(/^/gm, '│ ')
}

/** A plugin's notice, under its name, so that no line of it passes for the gateway's own. */
export function noticeText(notice: { plugin: string; level: UiLevel; message: string }): string {
  const { plugin, level, message } = notice
  const from = oneLine(level === 'info' ? plugin : `${plugin} (${level})`, 100)
  return `${from}: ${message.trimEnd().replace(/\r?\n|[\p{Zl}\p{Zp}]/gu, '\n│ ')}`
}

/** The start of a tool's result, in one message. */
export function viewMessage(name: string, view: ResultView, room: number): Outgoing {
  const lines = viewText(view).trimEnd().split('\n')
  const text = truncate(lines.slice(0, maxViewLines).join('\n'), room)
  const left = lines.length - text.split('\n').length
  return {
    title: oneLine(`▸ ${name}${view.summary ? `: ${view.summary}` : ''}`, 100),
    text: text.trim() ? text : '(empty)',
    code: view.type === 'table' || view.type === 'diff',
    note: left > 0 ? `Not shown: ${counted(left, 'more line')}.` : undefined,
  }
}

/** A plan, with the mode that accepting it leads to. */
export function planCard(proposal: PlanProposal): Card {
  const { plan, mode } = proposal
  const { mayAccept, mayAskFirst } = acceptancesOf(proposal)
  return {
    title: 'Plan',
    text: escapeControls(plan),
    markdown: true,
    note: mayAccept ? `If you accept, work starts in the mode "${mode}".` : staysInPlan,
    choices: [
      ...(mayAccept ? [['accept', 'Accept'] as const] : []),
      ...(mayAskFirst ? [['askfirst', 'Accept, but ask first'] as const] : []),
      ['revise', 'I will say what to change'],
      ['reject', 'Reject'],
    ],
  }
}
