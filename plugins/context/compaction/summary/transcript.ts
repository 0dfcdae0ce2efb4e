import { type Content, type Message, textOf } from 'taploop'
import { textTokens } from 'taploop/kit'
import { isSummary, isUsers } from '../messages.ts'
import { capped, within } from '../shrink.ts'

/** The characters kept of each result, input field and reply, from the most generous. */
const caps = [4000, 1000, 250, 60]

/**
 * The messages as lines of JSON, in which no output can pass for another speaker. Bulky output is
 * cut short, since it is most of the cost and can be fetched again, and shorter still to come
 * within `tokens`. The user's words and an earlier summary stay whole.
 */
export function transcriptOf(messages: readonly Message[], tokens: number): string[] {
  const isKeptWhole = (message: Message): boolean => isUsers(message) || isSummary(message)
  let lines: string[] = []
  for (const cap of caps) {
    lines = messages.flatMap(message =>
      linesOf(isKeptWhole(message) ? message : capped(message, cap)),
    )
    if (tokensOf(lines) <= tokens) return lines
  }
  // The latest lines, and of the earlier ones only those kept whole, still with no more than fits.
  const whole = new Set(messages.filter(isKeptWhole).flatMap(linesOf))
  const first = latest([...whole], tokens / 2)
  const rest = latest(lines, tokens - tokensOf(first))
  const known = new Set(rest)
  return [...first.filter(line => !known.has(line)), '{"gap":"messages left out"}', ...rest]
}

/** As many lines from the front as fit, and at least one, cut down if need be. */
export function takeChunk(lines: readonly string[], tokens: number): string[] {
  const count = countWithin(lines, tokens)
  return count > 0 ? lines.slice(0, count) : lines.slice(0, 1).map(line => within(line, tokens))
}

function latest(lines: readonly string[], tokens: number): string[] {
  const short = lines.map(line => within(line, tokens / 4))
  return short.slice(short.length - countWithin(short.toReversed(), tokens))
}

function countWithin(lines: readonly string[], tokens: number): number {
  let used = 0
  const over = lines.findIndex(line => {
    used += tokensOf([line])
    return used > tokens
  })
  return over < 0 ? lines.length : over
}

function tokensOf(lines: readonly string[]): number {
  return lines.reduce((sum, line) => sum + textTokens(line) + 1, 0)
}

function linesOf(message: Message): string[] {
  return recordsOf(message).map(record =>
    JSON.stringify(record).replaceAll('</transcript', '<\\/transcript'),
  )
}

function recordsOf(message: Message): object[] {
  if (message.role === 'tool')
    return message.results.map(({ status, content }) => ({
      from: 'tool',
      status,
      text: wordsOf(content),
    }))
  if (message.role === 'user') {
    const from = isSummary(message) ? 'earlier summary' : isUsers(message) ? 'user' : 'note'
    return [{ from, text: wordsOf(message.content) }]
  }
  return message.content.map(part =>
    part.type === 'call'
      ? { from: 'agent', calls: part.name, input: part.input }
      : { from: 'agent', text: part.text },
  )
}

function wordsOf(content: readonly Content[]): string {
  const images = content.filter(part => part.type === 'image').map(() => '[an image]')
  return [textOf({ content }), ...images].join('\n')
}
