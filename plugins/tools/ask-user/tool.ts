import { type Output, TaploopError, type ToolInputs, textOutput } from 'taploop'
import type { Question, Tool, UiService } from 'taploop/kit'
import { objectSchema } from 'taploop/kit'

type Response = NonNullable<Awaited<ReturnType<UiService['questions']>>>

const option = {
  type: 'object',
  properties: {
    label: { type: 'string', maxLength: 200 },
    description: { type: 'string', maxLength: 1000 },
  },
  required: ['label'],
}

const question = {
  type: 'object',
  properties: {
    question: { type: 'string', maxLength: 2000 },
    header: { type: 'string', maxLength: 100 },
    options: { type: 'array', minItems: 2, maxItems: 8, items: option },
    multiSelect: { type: 'boolean' },
  },
  required: ['question', 'options'],
}

const inputSchema = objectSchema(
  { questions: { type: 'array', minItems: 1, maxItems: 4, items: question } },
  'questions',
)

/** The tool `AskUserQuestion`. */
export function askTool(ui: UiService): Tool<ToolInputs['AskUserQuestion']> {
  return {
    name: 'AskUserQuestion',
    description:
      'Asks the user to decide what you cannot find out yourself. ' +
      'They can type any answer, so add no "Other" option.',
    inputSchema,
    readOnly: true,
    mainOnly: true,
    staysInContext: true,
    prepare: ({ questions }) => ({ questions: questions.map(answerable) }),
    operations: () => [],
    async run({ questions }, { call, signal }) {
      const response = await ui.questions({ callId: call.id, questions, signal })
      signal.throwIfAborted()
      return outputOf(questions, response ?? {})
    },
  }
}

/** Only the fields that clients are told of. An answer names options by label, so those must differ. */
function answerable({ question, header, options, multiSelect }: Question, at: number): Question {
  const labels = new Set(options.map(({ label }) => label.trim()))
  if (!question.trim() || labels.has('') || labels.size < options.length) {
    const message = `Question ${at + 1} needs text, and a different label for each option.`
    throw new TaploopError('invalid_input', message)
  }
  const shown = options.map(({ label, description }) => ({ label, description }))
  return { question, header, options: shown, multiSelect }
}

function outputOf(questions: readonly Question[], response: Response): Output {
  if (!('answers' in response)) {
    const said = response.feedback?.trim()
    const next = said ? `They said:\n${said}` : 'Use your own judgement, and say what you assumed.'
    return textOutput('denied', `The user declined to answer. ${next}`)
  }
  const { answers } = response
  const lines = answers.flatMap(({ selected = [], text }, at) => [
    `${at + 1}. ${questions[at]?.question}`,
    ...selected.map(label => `The user chose: ${label}`),
    ...(text?.trim() ? [`The user wrote: ${text}`] : []),
  ])
  return { ...textOutput('ok', lines.join('\n')), details: { answers } }
}
