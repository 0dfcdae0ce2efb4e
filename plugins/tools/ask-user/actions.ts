import { TaploopError } from 'taploop'
import type { Question, QuestionAnswer } from 'taploop/kit'
import { defineAction, noArguments, objectSchema } from 'taploop/kit'
import { pendingQuestions } from './pending.ts'

const words = { type: 'string', maxLength: 20_000 }

const answer = {
  type: 'object',
  properties: {
    selected: { type: 'array', items: { type: 'string' }, uniqueItems: true },
    text: words,
  },
  additionalProperties: false,
}

const answerSchema = objectSchema(
  { id: { type: 'string' }, answers: { type: 'array', items: answer } },
  'id',
  'answers',
)

const declineSchema = objectSchema({ id: { type: 'string' }, feedback: words }, 'id')

const list = defineAction({
  name: 'question.list',
  description: 'List the questions that wait for an answer.',
  access: 'read',
  schema: noArguments,
  run: (_args, agent) => pendingQuestions(agent).list(),
})

const respond = defineAction({
  name: 'question.answer',
  description: "Answer a request's questions.",
  access: 'use',
  schema: answerSchema,
  run({ id, answers }, agent) {
    const pending = pendingQuestions(agent)
    const problem = problemWith(pending.get(id).questions, answers)
    if (problem) throw new TaploopError('invalid_answer', `${problem} It is still open.`)
    pending.answer(id, { outcome: 'answered', answers: structuredClone(answers) })
  },
})

const decline = defineAction({
  name: 'question.decline',
  description: 'Decline to answer a request.',
  access: 'use',
  schema: declineSchema,
  run: ({ id, ...said }, agent) =>
    pendingQuestions(agent).answer(id, { outcome: 'declined', ...said }),
})

/** What a client can do with questions. */
export const questionActions = [list, respond, decline]

function problemWith(
  questions: readonly Question[],
  answers: readonly QuestionAnswer[],
): string | undefined {
  if (answers.length !== questions.length)
    return `The request needs one answer for each question, ${questions.length} in all.`
  for (const [at, { options, multiSelect }] of questions.entries()) {
    const { selected = [], text = '' } = answers[at] ?? {}
    const labels = options.map(({ label }) => label)
    const subject = `Question ${at + 1}`
    if (selected.some(label => !labels.includes(label)))
      return `${subject} offers only ${JSON.stringify(labels)}; other words go in "text".`
    if (selected.length > 1 && !multiSelect) return `${subject} takes only one choice.`
    if (selected.length === 0 && !text.trim()) return `${subject} needs "selected" or "text".`
  }
  return undefined
}
