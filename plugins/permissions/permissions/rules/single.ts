import { parseRule, type Rule } from './parse.ts'

/** A text as one ask rule. Gives `undefined` if it is several, or its meaning is in doubt. */
export function singleRule(text: string, anchor: string): Rule | undefined {
  if (!/^[\w*-]+(\(.*\))?$/s.test(text.trim())) return undefined
  const { rule, problem } = parseRule(text, 'ask', anchor)
  if (rule?.specifier === undefined) return problem ? undefined : rule
  // In `Bash(a)|Bash(b)`, a parenthesis closes before one has opened.
  return /^[^()]*\).*\(/s.test(rule.specifier) ? undefined : rule
}
