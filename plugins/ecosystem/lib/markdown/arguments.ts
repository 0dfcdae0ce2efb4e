import type { PromptFile } from './prompt-file.ts'

/** What a placeholder stands for. */
export interface Value {
  readonly text: string
  /** The same, as the words of a command. */
  readonly words: readonly string[]
  readonly type: 'all' | 'one' | 'variable'
}

/** Gives the value of a placeholder as it is written, or `undefined` if it stays as it is. */
export type Values = (placeholder: string) => Value | undefined

/** Everything that may be a placeholder. A price such as `$1.50` is none. */
export const placeholders = /\\?\$(?:ARGUMENTS\[\d+\]|\d+(?!\w|[.,]\d)|\{[\w.]+\}|[A-Za-z_]\w*)/g

/** Splits at spaces outside quotes. A quote that is never closed is an ordinary character. */
export function splitArguments(text: string): string[] {
  const words = text.match(/(?:"(?:\\.|[^"\\])*"|(?<!\w)'[^']*'|\\[\s"]|\S)+/gs) ?? []
  return words.map(word =>
    word.replace(
      /"((?:\\.|[^"\\])*)"|(?<!\w)'([^']*)'|\\([\s"'])/gs,
      (_, double?: string, single?: string, escaped = '') =>
        double?.replace(/\\(["\\])/g, '$1') ?? single ?? escaped,
    ),
  )
}

/** The values of one use of a file. `$1` is the first argument, unless the body counts from 0. */
export function valuesFor(
  { body, argumentNames, variables }: Pick<PromptFile, 'body' | 'argumentNames' | 'variables'>,
  args: string,
): Values {
  const words = splitArguments(args)
  const first = /(?<!\\)\$(0(?!\w|[.,]\d)|ARGUMENTS\[)/.test(body) ? 0 : 1
  const one = (text: string | undefined, type: Value['type'] = 'one'): Value | undefined =>
    text === undefined ? undefined : { text, words: [text], type }

  return placeholder => {
    if (placeholder.startsWith('\\')) return undefined
    const name = placeholder.replace(/^\$\{?|\}$/g, '')
    if (name === 'ARGUMENTS') return { text: args, words, type: 'all' }
    if (placeholder.startsWith('${') && Object.hasOwn(variables, name))
      return one(variables[name], 'variable')
    const index = /^(?:ARGUMENTS\[)?(\d+)\]?$/.exec(name)?.[1]
    if (index !== undefined) return one(words[Number(index) - first])
    const at = argumentNames.indexOf(name)
    return at < 0 ? undefined : one(words[at] ?? '')
  }
}

/** Fills in prose, in one pass: what is inserted is never looked at again. */
export function fillText(text: string, values: Values): string {
  return text.replace(
    placeholders,
    written => values(written)?.text ?? written.replace(/^\\(?=\$(\d|ARGUMENTS))/, ''),
  )
}
