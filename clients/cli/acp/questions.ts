import type {
  ElicitationPropertySchema,
  PermissionOption,
  ToolCallUpdate,
} from '@agentclientprotocol/sdk'
import type { JsonObject } from 'taploop'
import type { Question } from 'taploop/plugins'
import { oneLine } from '../../common/wording/index.ts'
import type { Answer, View } from './editor.ts'
import { quoted } from './markdown.ts'

const inChat: Answer = [
  'question.decline',
  { feedback: 'Put these questions in your reply and stop. I will answer in my next message.' },
]

/** Puts the model's questions in a form, or else one by one as permission requests. */
export async function askQuestions(
  view: View,
  toolCallId: string,
  questions: readonly Question[],
  signal: AbortSignal,
): Promise<Answer> {
  if (view.hasForms) return inForm(view, toolCallId, questions, signal)
  // A permission request takes one choice.
  if (questions.some(({ multiSelect }) => multiSelect)) return inChat
  const answers: JsonObject[] = []
  for (const { question, options } of questions) {
    const rows = options.map(({ label, description }) =>
      description ? `${label}: ${description}` : label,
    )
    const toolCall: ToolCallUpdate = {
      toolCallId,
      title: oneLine(question),
      status: 'pending',
      content: [quoted('The choices:', rows.join('\n'))],
    }
    const offered: PermissionOption[] = [
      ...options.map(
        ({ label }, index) =>
          ({ optionId: String(index), kind: 'allow_once', name: oneLine(label) }) as const,
      ),
      { optionId: 'chat', kind: 'reject_once', name: 'Answer in the chat' },
    ]
    const chosen = options[Number(await view.choose(toolCall, offered, signal))]
    if (!chosen) return inChat
    answers.push({ selected: [chosen.label] })
  }
  return ['question.answer', { answers }]
}

async function inForm(
  view: View,
  toolCallId: string,
  questions: readonly Question[],
  signal: AbortSignal,
): Promise<Answer> {
  const properties = Object.fromEntries(
    questions.flatMap((question, index) => [
      [`choice${index + 1}`, fieldOf(question)],
      [`words${index + 1}`, { type: 'string', title: 'Or in your own words', maxLength: 20_000 }],
    ]),
  )
  const message = questions.map(({ question }) => question).join('\n')
  const requestedSchema = { type: 'object', properties } as const
  const form = await view.fill({ toolCallId, message, requestedSchema }, signal)
  if (!form) return ['question.decline', {}]
  const answers = questions.map((_question, index) => {
    const selected = [form[`choice${index + 1}`] || []].flat()
    const text = String(form[`words${index + 1}`] ?? '').trim()
    // No field can be required, since either of the two is an answer.
    return text || selected.length === 0 ? { selected, text: text || '(no answer)' } : { selected }
  })
  return ['question.answer', { answers }]
}

function fieldOf({ question, header, options, multiSelect }: Question): ElicitationPropertySchema {
  const choices = options.map(({ label, description }) => ({
    const: label,
    title: label,
    description,
  }))
  const words = header ? { title: header, description: question } : { title: question }
  return multiSelect
    ? { type: 'array', ...words, items: { anyOf: choices } }
    : { type: 'string', ...words, oneOf: choices }
}
