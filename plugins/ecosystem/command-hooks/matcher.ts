import type { Json } from 'taploop'
import { matchesWildcard, Pattern } from 'taploop/kit'
import { builtInTools, toolItem } from 'taploop/kit/ecosystem'
import { nameMeant } from './spelling.ts'
import type { Fit } from './types.ts'

/** Says how a name fits a matcher. It throws if a regular expression takes too long. */
export type Matcher = (subject: string) => Fit | undefined

/** One alternative of a matcher, as a person would read it. */
interface Reading {
  /** In lower case, with `*` for anything. */
  readonly names: readonly string[]
  readonly specifier?: string
}

const maxChars = 10_000
const plainList = /^[\w ,|-]+$/
/** A name or a glob, with or without the specifier of a rule. */
const listItem = /[\w*-]+(?:\([^()]*\))?/g
/** No tool's name holds these, so an expression such as `tool == "Bash"` could never match. */
const foreign = /["'`/\u0080-\uffff]|&&|==|(?<!\(\?):/

/** The matcher of a hook that has none. */
export const everything: Matcher = () => ({ type: 'exact' })

/** A matcher as one text. Throws if it is neither a text nor a list of them. */
export function matcherText(written: Json | undefined): string {
  const parts = [written ?? []].flat()
  if (parts.every(part => typeof part === 'string')) return parts.join('|').trim()
  throw new Error('"matcher" must be a text, such as "Edit|Write"')
}

/**
 * What a matcher names by its format fits exactly. What it plainly means besides, such as `bash` or
 * `mcp__*__delete*`, fits loosely. Throws if its meaning is not plain.
 */
export function matcherOf(text: string, ofTools: boolean): Matcher {
  if (text === '' || text === '*') return everything
  if (text.length > maxChars) throw new Error(`Its matcher is over ${maxChars} characters long`)
  const readings = readingsOf(text.normalize('NFKC').replace(/\p{Cf}|\.$/gu, ''))
  if (ofTools && readings.length > 0 && /\w +[\w-]/.test(text) && !readings.some(namesTool))
    throw new Error('Its matcher names no tool. To match a command, write "if": "Bash(git push *)"')
  if (ofTools && readings.length === 0 && foreign.test(text))
    throw new Error('Its matcher is no name, list or regular expression')
  const exact = exactTest(text, readings.length > 0)
  const whole = readings.length > 0 ? undefined : loosened(text)
  return subject => {
    if (exact(subject) || (subject === 'Agent' && exact('Task'))) return { type: 'exact' }
    const name = subject.toLowerCase()
    const fitting = readings.filter(({ names }) => names.some(each => matchesWildcard(each, name)))
    if (whole?.test(name) || fitting.some(each => !each.specifier)) return { type: 'loose' }
    const rules = fitting.map(({ specifier }) => `${subject}(${specifier})`)
    if (rules.some(rule => /\||^Bash.*\w\.\*/.test(rule)))
      throw new Error('its matcher mixes a rule with a regular expression. Put one rule in "if"')
    return rules.length > 0 ? { type: 'rules', rules } : undefined
  }
}

function exactTest(text: string, isList: boolean): (subject: string) => boolean {
  if (plainList.test(text)) {
    const names = text.split(/[,|]/).map(name => name.trim())
    return subject => names.includes(subject)
  }
  try {
    const pattern = new Pattern(text)
    return subject => pattern.test(subject)
  } catch (error) {
    if (isList) return () => false
    throw error
  }
}

/** The items of a list of names, globs and rules. Empty for anything else. */
function readingsOf(text: string): Reading[] {
  if (/[^\s,;|]/.test(text.replace(listItem, ''))) return []
  const readings: Reading[] = []
  for (const item of text.match(listItem) ?? []) {
    const { names, specifier } = toolItem(item.replace(/^(all|any)$/i, '*'))
    const meant = names.flatMap(name => [name, nameMeant(name, builtInTools) ?? name])
    // In `Web(Fetch|Search)`, the parentheses are those of a regular expression.
    const isRule = names.some(name => builtInTools.includes(name)) && !/\([A-Z]\w*\|/.test(item)
    if (item.includes('(') && !isRule) return []
    const ofServer = names.filter(name => /^mcp__/i.test(name)).map(name => `${name}__*`)
    readings.push({ names: [...meant, ...ofServer].map(name => name.toLowerCase()), specifier })
  }
  return readings
}

function namesTool({ names }: Reading): boolean {
  return names.some(name => /^mcp__|\*/.test(name) || nameMeant(name, builtInTools))
}

/** A regular expression for whole names in lower case, without spaces, and with `,` as `|`. */
function loosened(text: string): Pattern | undefined {
  const source = text.replace(/\\.|\{[\d,]+\}|[A-Z,\s]/g, each =>
    each.length > 1 ? each : each.toLowerCase().replace(',', '|').trim(),
  )
  try {
    return new Pattern(`^(?:${source})$`)
  } catch {
    return undefined
  }
}
