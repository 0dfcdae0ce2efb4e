import { head } from 'taploop/kit'

const maxComparedLines = 20
const maxShownLines = 8
const maxShownChars = 300

/** Tells a model whose `wanted` text is not in a file what is there instead. */
export function nearestMatch(text: string, wanted: string): string {
  const lines = text.replace(/^\uFEFF/, '').split('\n')
  const wantedLines = wanted.split('\n')
  const start = likeliestStart(lines, wantedLines.slice(0, maxComparedLines))
  if (start === undefined) return 'Nothing like it is there. Read the file again.'

  // The first and last wanted lines may be parts of lines.
  const differing = wantedLines.findIndex((line, index) => {
    const actual = lines[start + index] ?? ''
    if (index === 0) return !actual.endsWith(line)
    return index === wantedLines.length - 1 ? !actual.startsWith(line) : actual !== line
  })
  const from = Math.max(0, start + Math.max(0, differing - 2))
  const to = Math.min(start + wantedLines.length, from + maxShownLines)
  const shown = lines.slice(from, to).map((line, index) => `${from + index + 1}\t${visible(line)}`)
  return ['The nearest text, with → for a tab and · for a space:', ...shown].join('\n')
}

/** Each word that a line shares with a wanted line votes for the start that would align them. */
function likeliestStart(lines: readonly string[], wanted: readonly string[]): number | undefined {
  const offsets = new Map<string, number[]>()
  let total = 0
  for (const [offset, line] of wanted.entries())
    for (const word of wordsOf(line)) {
      offsets.set(word, [...(offsets.get(word) ?? []), offset])
      total += word.length
    }

  const votes = new Uint32Array(lines.length + wanted.length)
  let best = { start: 0, score: 0 }
  for (const [index, line] of lines.entries())
    for (const word of wordsOf(line))
      for (const offset of offsets.get(word) ?? []) {
        const slot = index - offset + wanted.length
        const score = (votes[slot] ?? 0) + word.length
        votes[slot] = score
        if (score > best.score) best = { start: index - offset, score }
      }
  return best.score * 3 > total ? best.start : undefined
}

function wordsOf(line: string): Iterable<string> {
  return line === ''
    ? []
    : new Set(
        head(line, maxShownChars)
          .toLowerCase()
          .match(/\w+|\S/g),
      )
}

/** A single space between words is left alone; characters that only look like one are spelled. */
function visible(line: string): string {
  const shown = head(line, maxShownChars)
    .replace(/(?<!\S) | (?!\S)/g, '·')
    .replaceAll('\t', '→')
    .replace(/(?! )[\s\p{Cc}\p{Cf}]/gu, odd => `\\u{${odd.codePointAt(0)?.toString(16)}}`)
  return line.length > maxShownChars ? `${shown}…` : shown
}
