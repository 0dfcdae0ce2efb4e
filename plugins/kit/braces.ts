/** The most texts that one pattern may stand for. */
export const maxAlternatives = 100

/** What `{a,b}` and `{1..3}` stand for, as in bash. Gives `undefined` if that is too many. */
export function expandBraces(pattern: string): string[] | undefined {
  const done: string[] = []
  const pending = [pattern]
  for (let text = pending.pop(); text !== undefined; text = pending.pop()) {
    const expanded = expandFirst(text)
    if (expanded) pending.push(...expanded.reverse())
    else done.push(text)
    if (done.length + pending.length > maxAlternatives) return undefined
  }
  return done
}

/** Expands the outermost group that starts first, if there is one. */
function expandFirst(text: string): string[] | undefined {
  // For each group that is still open, where its brace and its commas are.
  const open: [number, ...number[]][] = []
  let first: { start: number; end: number; choices: string[] } | undefined
  for (const { 0: sign, index: end } of text.matchAll(/\\.|[{,}]/gs)) {
    if (sign === '{') open.push([end])
    if (sign === ',') open.at(-1)?.push(end)
    const marks = sign === '}' ? open.pop() : undefined
    if (!marks || (first && first.start < marks[0])) continue
    const parts = marks.map((mark, at) => text.slice(mark + 1, marks[at + 1] ?? end))
    const choices = parts.length > 1 ? parts : sequence(parts[0] ?? '')
    if (choices) first = { start: marks[0], end, choices }
  }
  if (!first) return undefined
  const [before, after] = [text.slice(0, first.start), text.slice(first.end + 1)]
  return first.choices.slice(0, maxAlternatives + 1).map(choice => before + choice + after)
}

function sequence(text: string): string[] | undefined {
  const [whole, from = '', to = ''] = /^(\d+|[a-z])\.\.(\d+|[a-z])$/i.exec(text) ?? []
  const isNumeric = /\d/.test(from)
  if (!whole || isNumeric !== /\d/.test(to)) return undefined
  const codes = [from, to].map(end => (isNumeric ? Number(end) : end.charCodeAt(0)))
  const least = Math.min(...codes)
  const length = Math.min(Math.max(...codes) - least, maxAlternatives) + 1
  const width = /\b0\d/.test(text) ? Math.max(from.length, to.length) : 0
  return Array.from({ length }, (_, at) =>
    isNumeric ? String(least + at).padStart(width, '0') : String.fromCharCode(least + at),
  )
}
