import type { ElicitResult } from '@modelcontextprotocol/client'
import type { JsonObject } from 'taploop'
import { head, schemaProblem, type UiService } from 'taploop/kit'

/** What a server asks of a person, as the SDK has checked it. */
export interface Elicitation {
  readonly message: string
  readonly url?: string
  readonly requestedSchema?: {
    readonly properties: Readonly<Record<string, Field>>
    readonly required?: readonly string[]
  }
}

interface Choices {
  readonly enum?: readonly string[]
  readonly enumNames?: readonly string[]
  readonly oneOf?: readonly { readonly const: string; readonly title: string }[]
  readonly anyOf?: Choices['oneOf']
}

type Value = string | number | boolean | string[]

interface Field extends Choices {
  readonly type: string
  readonly title?: string
  readonly description?: string
  readonly default?: Value
  readonly items?: Choices
}

type Prompt = { readonly message: string; readonly detail: string; readonly signal: AbortSignal }

/** An optional field that is left empty is `null`, and one that is dismissed `undefined`. */
type Answer = Value | null | undefined

const skip = '(no answer)'

/** Asks a server's question, field by field. Each request names the server, whose words these are. */
export async function elicit(
  ui: UiService,
  server: string,
  { message, url, requestedSchema }: Elicitation,
  signal: AbortSignal,
): Promise<ElicitResult> {
  const who = `The MCP server "${server}"`
  const { properties = {}, required = [] } = requestedSchema ?? {}
  const detail = head(message, 10_000)
  if (url !== undefined && !/^https?:$/.test(URL.parse(url)?.protocol ?? ''))
    throw new Error('The URL must be http or https.')
  const page = url && new URL(url)
  const opening = page
    ? { message: `${who} asks you to open a page at ${page.host}.`, detail: `${detail}\n${page}` }
    : { message: `${who} has a question.`, detail }
  const yes = page ? 'I will open it' : Object.keys(properties).length > 0 ? 'Answer' : 'Accept'
  const choice = await ui.select({ ...opening, options: [yes, 'Decline'], signal })
  if (choice !== yes) return { action: choice ? 'decline' : 'cancel' }
  if (page) {
    // The request leaves the screen with its answer.
    ui.notify(`For ${server}, open ${page}`)
    return { action: 'accept' }
  }

  const content = new Map<string, Value>()
  for (const [name, field] of Object.entries(properties)) {
    const isRequired = required.includes(name)
    const label = `${who} asks: ${head(field.title ?? name, 500)}${isRequired ? '' : ' (optional)'}`
    for (let problem: string | undefined = ''; problem !== undefined; ) {
      const detail = `${problem}\n${head(field.description ?? '', 10_000)}`.trim()
      const value = await ask(ui, field, isRequired, { message: label, detail, signal })
      if (value === undefined) return { action: 'cancel' }
      if (value === null) break
      problem = problemWith(field, value)
      if (!problem) content.set(name, value)
    }
  }
  return { action: 'accept', content: Object.fromEntries(content) }
}

async function ask(
  ui: UiService,
  field: Field,
  isRequired: boolean,
  prompt: Prompt,
): Promise<Answer> {
  const choices = choicesOf(field)
  const options = [...choices.keys()]
  if (field.type === 'array') {
    const labels = await ui.select({ ...prompt, options, multiple: true })
    if (labels?.length === 0 && !isRequired) return null
    return labels?.map(label => choices.get(label) as string)
  }
  if (options.length > 0) {
    const label = await ui.select({ ...prompt, options: isRequired ? options : [...options, skip] })
    return label && (choices.get(label) ?? null)
  }
  const text = await ui.input({ ...prompt, initial: field.default?.toString() })
  if (text === '' && !isRequired) return null
  const isNumber = field.type !== 'string' && text?.trim() && Number.isFinite(Number(text))
  return isNumber ? Number(text) : text
}

/** Values by their labels, with the default first. */
function choicesOf(field: Field): Map<string, string | boolean> {
  const { enum: values = [], enumNames, oneOf, anyOf } = field.items ?? field
  const titled = (oneOf ?? anyOf)?.map(each => [each.title, each.const] as const)
  const all: (readonly [string, string | boolean])[] =
    field.type === 'boolean'
      ? Object.entries({ Yes: true, No: false })
      : (titled ?? values.map((value, at) => [enumNames?.[at] ?? value, value]))
  all.sort((a, b) => Number(b[1] === field.default) - Number(a[1] === field.default))
  const choices = new Map<string, string | boolean>()
  for (const [title, value] of all) {
    const label = head(title, 400) || '""'
    choices.set(
      choices.has(label) || label === skip ? `${label} (${choices.size + 1})` : label,
      value,
    )
  }
  return choices
}

/** By type and bounds alone. A `pattern` would be the server's code on the main thread. */
function problemWith(field: Field, value: Value): string | undefined {
  const rules = Object.entries(field).filter(([key]) =>
    /^(type|(min|max)(imum|Length|Items))$/.test(key),
  )
  const problem = schemaProblem(Object.fromEntries(rules) as JsonObject, value)
  return problem && `That answer does not fit: ${problem}.`
}
