import { parseArgs } from 'node:util'

/** An option as it was given. `name` has its dashes. */
export interface Option {
  readonly name: string
  readonly value: string | undefined
}

/** A command's arguments, sorted by a list of its harmless options. */
export interface Arguments {
  /** Those on the list. */
  readonly options: readonly Option[]
  readonly operands: readonly string[]
  /** How many of the operands stand before a `--`. */
  readonly beforeDashes: number | undefined
  /** Every option is on the list. */
  readonly known: boolean
  has(...names: readonly string[]): boolean
  values(...names: readonly string[]): string[]
}

/**
 * Sorts arguments by a list such as `-al -nc= --all --lines=`, where `=` marks the options that
 * must have a value, and `==` those whose value only some versions take from the next argument.
 * Only what is listed is known, so neither an abbreviation nor a later option can slip through.
 */
export function sortArguments(args: readonly string[], list: string): Arguments {
  const listed = new Map(list.split(/\s+/).flatMap(namesIn))
  const valued = [...listed].filter(([, mark]) => mark !== '')
  const { tokens } = parseArgs({
    args: [...args],
    options: Object.fromEntries(
      valued.map(([name]) => [name.replace(/^--?/, ''), { type: 'string' } as const]),
    ),
    strict: false,
    tokens: true,
  })

  const options: Option[] = []
  const operands: string[] = []
  let beforeDashes: number | undefined
  let known = true
  for (const token of tokens) {
    if (token.kind === 'positional') operands.push(token.value)
    else if (token.kind === 'option-terminator') beforeDashes = operands.length
    else {
      const { rawName: name, value, inlineValue } = token
      const mark = listed.get(name)
      // Another version may take such a value for an option or an operand.
      const doubtful = inlineValue === false && (mark === '==' || /^(-\D|$)/.test(value))
      known &&= mark !== undefined && !doubtful
      // An empty value cannot be passed on.
      if (mark !== undefined && !(doubtful && value === '')) options.push({ name, value })
    }
  }
  const named = (names: readonly string[]): Option[] =>
    options.filter(option => names.includes(option.name))
  return {
    options,
    operands,
    beforeDashes,
    known,
    has: (...names) => named(names).length > 0,
    values: (...names) => named(names).flatMap(option => option.value ?? []),
  }
}

function namesIn(item: string): [name: string, mark: string][] {
  const name = item.replace(/=+$/, '')
  const mark = item.slice(name.length)
  if (name.startsWith('--')) return [[name, mark]]
  return [...name.slice(1)].map(letter => [`-${letter}`, mark])
}

/** An option as one argument, which cannot be taken for anything else. */
export function argumentOf({ name, value }: Option): string {
  if (value === undefined) return name
  return name.startsWith('--') ? `${name}=${value}` : `${name}${value}`
}
