import { relative } from 'node:path'
import { escapeElementTags, head, withoutTerminalControls } from 'taploop/kit'
import { liesIn } from 'taploop/kit/workspace'
import type { Problem } from './types.ts'

const maxListed = 20
const maxMessageChars = 300

/** Stays the same when lines move, also where the message has a line's number. */
function keyOf({ code, message, source }: Problem): string {
  return JSON.stringify([code, message.replace(/\d+/g, ''), source])
}

/** `problems`, less one for each of `others` that is the same. */
export function without(problems: readonly Problem[], others: readonly Problem[]): Problem[] {
  const counts = new Map<string, number>()
  for (const key of others.map(keyOf)) counts.set(key, (counts.get(key) ?? 0) + 1)
  return problems.filter(problem => {
    const key = keyOf(problem)
    const left = counts.get(key) ?? 0
    counts.set(key, left - 1)
    return left <= 0
  })
}

/** For the model, a line for each, with errors before warnings. */
export function describe(server: string, problems: readonly Problem[], root: string): string[] {
  if (problems.length === 0) return []
  const isWarning = ({ severity }: Problem): boolean => severity === 2
  const sorted = problems.toSorted((a, b) => Number(isWarning(a)) - Number(isWarning(b)))
  const lines = sorted.slice(0, maxListed).map(problem => {
    const { path, range, message, code } = problem
    const name = liesIn(root, path) ? relative(root, path) : path
    const place = `${name}:${range.start.line + 1}:${(range.start.character || 0) + 1}`
    const words = `${isWarning(problem) ? 'warning: ' : ''}${head(message, maxMessageChars)}`
    const line = `${place} ${words}${code ? ` (${head(String(code), 60)})` : ''}`
    // A message quotes the file, which must not add a line here or close a note.
    return escapeElementTags('note', withoutTerminalControls(line.replace(/\s+/g, ' ')))
  })
  const more = problems.length > maxListed ? [`And ${problems.length - maxListed} more.`] : []
  return [`New errors from the language server "${server}":`, ...lines, ...more]
}
