import type { SecretFinding } from 'taploop/plugins'

/** How far from its first or last line a private key is looked for. */
const reach = 16_000
const markers = /-----(BEGIN|END) [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----/g
const unfinished = /^-----BEGIN [A-Z ]{0,40}-{0,4}$/
const fullLine = /(?<!\\)[A-Za-z\d+/]{40,}=*/g
const shortLine =
  /(?<![\\A-Za-z\d+/])[A-Za-z\d+/]+=*(?=\r?\n|\\[rn])|(?<=\\n)[A-Za-z\d+/]+=*(?=\\)/g

/**
 * The lines of private keys. Each is found by itself, as tools put numbers, paths and signs before
 * lines, and may show only one end of a key.
 */
export function privateKeysIn(text: string): SecretFinding[] {
  const found = [...text.matchAll(markers)]
  return found.flatMap(({ 1: word, index }, at) => {
    const [before, after] = [found[at - 1], found[at + 1]]
    if (word === 'END')
      return linesIn(text, Math.max(before?.index ?? 0, index - reach), index, true)
    if (after?.[1] === 'END' && after.index - index <= reach) return []
    return linesIn(text, index, Math.min(after?.index ?? text.length, index + reach), false)
  })
}

/** Where a key begins whose end is yet to come, if one does. Its first line may be unfinished. */
export function openKeyAt(text: string): number | undefined {
  const all = [...text.matchAll(markers)]
  const last = all.at(-1)
  // An end counts once its last word is over, since a stream holds that word back.
  const isEnding = last?.[1] === 'END' && !/\s/.test(text.slice(last.index + last[0].length))
  const open = isEnding ? all.at(-2) : last
  if (open?.[1] === 'BEGIN' && text.length - open.index <= reach) return open.index
  const start = text.lastIndexOf('-----BEGIN ')
  return start >= 0 && unfinished.test(text.slice(start)) ? start : undefined
}

function linesIn(text: string, from: number, to: number, isClosed: boolean): SecretFinding[] {
  const matches = (pattern: RegExp, offset: number): SecretFinding[] =>
    Array.from(text.slice(offset, to).matchAll(pattern), ({ 0: line, index }) => ({
      kind: 'private-key',
      start: offset + index,
      end: offset + index + line.length,
    }))
  const lines = matches(fullLine, from)
  const end = lines.at(-1)?.end
  return isClosed && end && to - end < 500 ? [...lines, ...matches(shortLine, end)] : lines
}
