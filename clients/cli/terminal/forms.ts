import type { JsonObject } from 'taploop'
import type { ApprovalRequest, QuestionAnswer } from 'taploop/plugins'
import type { Request } from '../../common/conversation/index.ts'
import {
  acceptancesOf,
  describeApproval,
  describeRequest,
  escapeControls,
  escapeInvisible,
  type Field,
  modes,
  no,
  responseFor,
  responseValue,
  staysInPlan,
  yes,
} from '../../common/wording/index.ts'
import { isInstruction } from '../io/question.ts'
import { approvalChoices, approvalRows, quotedRows, reasonRows } from './approval.ts'
import { indented } from './items.ts'
import { markdownRows } from './markdown.ts'
import type { Offer, Reply } from './menu.ts'
import { bold, dim } from './style.ts'
import { hang, inline, safe } from './text.ts'

/** An action with its arguments, less the request's id. */
export type Answer = { readonly action: string; readonly args: JsonObject }

/** How one request, or one question of it, is put and answered. */
export interface Form extends Offer {
  readonly title: string
  body(width: number): string[]
  /** What stays next to the choices if the body is too long for the screen. */
  notes?(width: number): string[]
  /** The body is worth keeping in the scrollback. */
  readonly isKept?: boolean
  /** The safe text that the field starts with. */
  readonly initial?: string
  /** The person's own words in answer to the request's earlier questions. */
  readonly written?: readonly string[]
  /** The keys, below the field. */
  readonly help?: string
  /** What a person's own words do. */
  readonly placeholder: string
  /** The answer, or the next form, or nothing if the reply is not clear. */
  read(reply: Reply): Answer | Form | undefined
  /** What Esc answers. */
  readonly refusal: Answer
}

export function formOf(request: Request, cwd: string): Form {
  if (request.type === 'approval') return approvalForm(request, cwd)
  return request.type === 'plan' ? planForm(request) : uiForm(request, [])
}

function approvalForm(request: ApprovalRequest, cwd: string): Form {
  const answer = (decision: string, feedback?: string): Answer => ({
    action: 'approval.respond',
    args: { ...responseFor(decision), feedback },
  })
  const described = describeApproval(request, cwd)
  return {
    title: 'Allow this?',
    body: width => approvalRows(described, width),
    notes: width => reasonRows(described, width),
    choices: approvalChoices(described),
    placeholder: 'Choose, or say what to do instead',
    read({ keys: [key], text = '' }) {
      if (key) return answer({ y: 'once', a: 'always', s: 'sandbox' }[key] ?? 'reject')
      return isInstruction(text) && !/^(always|sandbox)$/i.test(text)
        ? answer('redirect', text)
        : undefined
    },
    refusal: answer('reject'),
  }
}

function planForm(request: Request & { type: 'plan' }): Form {
  const { plan, mode } = request
  const { mayAccept, mayAcceptEdits, mayAskFirst } = acceptancesOf(request)
  const answer = (args: JsonObject): Answer => ({ action: 'plan.respond', args })
  return {
    title: mayAccept ? 'Carry out this plan?' : staysInPlan,
    body: width => indented([bold('Plan'), '', ...markdownRows(plan, width - 2)]),
    isKept: true,
    choices: [
      ...(mayAccept
        ? [{ key: 'y', label: `Yes, go on in ${mode} mode`, detail: modes[mode].detail }]
        : []),
      ...(mayAcceptEdits ? [{ key: 'e', label: 'Yes, and accept its edits' }] : []),
      ...(mayAskFirst ? [{ key: 'a', label: 'Yes, but ask before edits and commands' }] : []),
      { key: 'n', label: 'No, and stop' },
    ],
    placeholder: 'Choose, or say what to change',
    read({ keys: [key], text = '' }) {
      if (key === 'n') return answer({ decision: 'reject' })
      if (key)
        return answer({
          decision: 'accept',
          mode: { e: 'accept-edits', a: 'default' }[key] ?? mode,
        })
      return isInstruction(text) ? answer({ decision: 'revise', feedback: text }) : undefined
    },
    refusal: answer({ decision: 'reject' }),
  }
}

/** The part of a form that differs by the kind of request. */
type FieldForm = Omit<Form, 'title' | 'body' | 'read' | 'refusal'> & {
  read(reply: Reply): QuestionAnswer | undefined
}

/** The form for the first field of a plugin's request that has no answer yet. */
function uiForm(request: Request & { type: 'ui' }, answers: readonly QuestionAnswer[]): Form {
  const { title, detail, fields } = describeRequest(request)
  const field = fields[answers.length] as Field
  const place = fields.length > 1 ? dim(` (${answers.length + 1} of ${fields.length})`) : ''
  const own =
    request.kind === 'confirm'
      ? confirmForm
      : field.options.length > 0
        ? optionsForm(field)
        : textForm(field)
  return {
    help: 'Enter confirms · Esc dismisses',
    ...own,
    title: inline(title),
    written: answers.flatMap(({ text }) => text || []),
    body: width => [
      ...hang('  ', bold(safe(field.question).trim()) + place, width),
      ...(detail ? indented(quotedRows(safe(escapeInvisible(detail)), width - 2)) : []),
    ],
    read(reply) {
      const answer = own.read(reply)
      if (!answer) return undefined
      const all = [...answers, answer]
      if (all.length < fields.length) return uiForm(request, all)
      return { action: 'ui.respond', args: { value: responseValue(request, all) } }
    },
    refusal: { action: 'ui.respond', args: { value: null } },
  }
}

const confirmForm: FieldForm = {
  choices: [
    { key: 'y', label: yes },
    { key: 'n', label: no },
  ],
  placeholder: 'Type y or n',
  read: ({ keys: [key] }) => (key ? { selected: [key === 'y' ? yes : no] } : undefined),
}

function optionsForm({ options, isMultiple, takesText, mayBeEmpty }: Field): FieldForm {
  const numbered = options.map(({ label, description = '' }, index) => ({
    key: String(index + 1),
    label: inline(label),
    detail: inline(description),
  }))
  const choose = isMultiple ? 'Numbers, such as 1 2' : 'Choose'
  return {
    // Enter alone must not answer, so choosing nothing has a key too.
    choices: mayBeEmpty ? [...numbered, { key: '0', label: 'None of these' }] : numbered,
    isMultiple,
    isSearchable: !takesText,
    placeholder: `${choose}, or ${takesText ? 'use your own words' : 'type to search'}`,
    ...(isMultiple && { help: 'Enter confirms · Esc dismisses · Space, then ↑↓, adds one' }),
    read({ keys, text }) {
      // A number that names no option is a slip. With at most eight, a longer one is an answer.
      if (text) return takesText && !/^\d([\s,]+\d)*$/.test(text) ? { text } : undefined
      if (keys.includes('0') && keys.length > 1) return undefined
      return { selected: keys.flatMap(key => options[Number(key) - 1]?.label ?? []) }
    },
  }
}

function textForm({ placeholder = '', initial = '', mayBeEmpty }: Field): FieldForm {
  const shown = escapeControls(initial)
  return {
    choices: [],
    initial: shown,
    placeholder: inline(placeholder),
    help: 'Enter confirms · Esc dismisses · Ctrl-J starts a new line',
    read({ text = '' }) {
      // The field cannot hold a control character, which an unchanged text keeps.
      return mayBeEmpty || text.trim() ? { text: text === shown ? initial : text } : undefined
    },
  }
}
