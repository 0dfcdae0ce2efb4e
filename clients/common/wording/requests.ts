import type { QuestionAnswer, UiOption, UiRequest, UiValue } from 'taploop/plugins'

/** One thing to answer. Its text is as it came: escaping it is the client's job. */
export interface Field {
  readonly question: string
  /** A title of a word or two. */
  readonly header?: string
  /** None for a text. */
  readonly options: readonly UiOption[]
  readonly isMultiple: boolean
  /** Whether the person may answer in their own words. */
  readonly takesText: boolean
  /** Whether no choice, or an empty text, is an answer too. */
  readonly mayBeEmpty: boolean
  readonly placeholder?: string
  /** The text to start from. */
  readonly initial?: string
}

/** A plugin's request of any kind, as the fields that a client draws. */
export interface RequestForm {
  /** Such as "Question", or "deploy-guard asks". */
  readonly title: string
  /** To show whole, apart from the client's own words. */
  readonly detail?: string
  readonly fields: readonly Field[]
}

/** The title, for a client that has no other place to say which sub-agent asks. */
export function titleWithAsker(request: UiRequest & { readonly agentId?: string }): string {
  const { title } = describeRequest(request)
  const { agentId = 'main', agentName = 'a sub-agent' } = request
  return agentId === 'main' ? title : `${title}, for ${agentName}`
}

/** The options of a `confirm`. */
export const [yes, no] = ['Yes', 'No']

export function describeRequest(request: UiRequest): RequestForm {
  const plain = { options: [], isMultiple: false, takesText: false, mayBeEmpty: false }
  const title = `${request.plugin} asks`
  if (request.kind === 'questions') {
    const fields = request.questions.map(({ multiSelect = false, ...question }) => ({
      ...plain,
      ...question,
      isMultiple: multiSelect,
      takesText: true,
    }))
    const own = fields.length > 1 ? `${fields.length} questions` : 'Question'
    return { title: request.callId ? own : title, fields }
  }
  const form = (field: Partial<Field>): RequestForm => ({
    title,
    detail: request.detail,
    fields: [{ ...plain, question: request.message, ...field }],
  })
  if (request.kind === 'confirm') return form({ options: [{ label: yes }, { label: no }] })
  if (request.kind === 'select') {
    const { options, multiple = false } = request
    return form({ options, isMultiple: multiple, mayBeEmpty: multiple })
  }
  const { placeholder, initial } = request
  return form({ takesText: true, mayBeEmpty: true, placeholder, initial })
}

/** Whether this answers a field. */
export function isAnswered(field: Field, { selected = [], text = '' }: QuestionAnswer): boolean {
  return field.mayBeEmpty || selected.length > 0 || (field.takesText && text.trim() !== '')
}

/** The `value` for `ui.respond`, from one answer for each field. */
export function responseValue(request: UiRequest, answers: readonly QuestionAnswer[]): UiValue {
  const { selected = [], text = '' } = answers[0] ?? {}
  switch (request.kind) {
    case 'confirm':
      return selected[0] === yes
    case 'select':
      return request.multiple ? selected : (selected[0] ?? '')
    case 'input':
      return text
    case 'questions':
      return answers
  }
}

/** What a typed line answers: numbers of options, a label, yes or no, or the person's own words. */
export function typedAnswer(field: Field, line: string): QuestionAnswer | undefined {
  const { options, isMultiple, takesText, mayBeEmpty } = field
  if (options.length === 0) return isAnswered(field, { text: line }) ? { text: line } : undefined
  const typed = line.trim()
  if (typed === '') return mayBeEmpty ? { selected: [] } : undefined
  // Beside a few options, a longer number is the person's own answer.
  const isNumbers = /^[\d\s,]+$/.test(typed) && !(takesText && /\d\d/.test(typed))
  if (!isNumbers && takesText) return { text: line }
  const isConfirm = options[0]?.label === yes && options[1]?.label === no
  const word = isConfirm ? typed.replace(/^y$/i, yes).replace(/^n$/i, no) : typed
  const numbers = isNumbers ? [...new Set(typed.match(/\d+/g)?.map(Number))] : []
  const selected = numbers.flatMap(number => options[number - 1]?.label ?? [])
  const fits = selected.length === numbers.length && (isMultiple || numbers.length === 1)
  if (fits && selected.length > 0) return { selected }
  // A number that is no option's place, such as a port, may be its label.
  const named =
    options.find(({ label }) => label === word) ??
    options.find(({ label }) => label.toLowerCase() === word.toLowerCase())
  return named && { selected: [named.label] }
}
