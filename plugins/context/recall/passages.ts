import { type Agent, type Json, textOf } from 'taploop'
import { head, redact } from 'taploop/kit'
import type { Item } from './past.ts'

const passageChars = 350
const sourceChars = 120

/** An item as it may be shown now. */
export interface Shown {
  readonly text: string
  readonly source: string
}

/** An item's text and source, through the session's redactors. */
export function shownOf({ kind, content, call }: Item, agent: Agent): Shown {
  const input = call && redact(agent, call.input)
  const text = kind === 'call' ? plainText(input) : textOf({ content: redact(agent, content) })
  const subject = input?.file_path ?? Object.values(input ?? {})[0]
  const line = typeof subject === 'string' ? head(subject, sourceChars).replace(/\s+/g, ' ') : ''
  return { text, source: call ? `${call.name} ${line}`.trim() : '' }
}

/** JSON with its strings as they are, since escapes would join words and hide line breaks. */
export function plainText(value: Json | undefined): string {
  if (typeof value !== 'object' || value === null) return String(value)
  if (Array.isArray(value)) return value.map(plainText).join('\n')
  return Object.entries(value)
    .map(([key, field]) => `${key}: ${plainText(field)}`)
    .join('\n')
}

/** Where a text's passages start and end: at a paragraph if it can, else at a line or a word. */
export function* spansOf(text: string): Generator<readonly [start: number, end: number]> {
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = text.length - start <= 1.25 * passageChars ? text.length : endFrom(text, start)
    yield [start, end]
  }
}

function endFrom(text: string, start: number): number {
  const half = passageChars / 2
  const rest = head(text.slice(start + half), half)
  // An empty line that `Read` shows has its number.
  const paragraph = [...rest.matchAll(/\n(?:\d+\t)?\r?\n/g)].at(-1)
  const afterBreak = paragraph
    ? paragraph.index + paragraph[0].length
    : rest.lastIndexOf('\n') + 1 || rest.lastIndexOf(' ') + 1
  return start + half + (afterBreak || rest.length)
}
