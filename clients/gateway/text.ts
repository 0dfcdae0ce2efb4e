import { escapeInvisible, spelledOut } from '../common/conversation/text.ts'

/** Control characters, and those that reorder text. */
const deceptive = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu
/** Marks that Telegram takes out of a message. */
const dropped = /\u030a|\u0333|\u033f/g

/** Text that cannot hide or reorder what is around it. */
export function escapeControls(text: string): string {
  return text.replaceAll('\r', '').replace(deceptive, spelledOut)
}

/** Text in which every character can be seen, for what a person is to approve. */
export function escapeInvisibleInChat(
  text: string,
  kind?: Parameters<typeof escapeInvisible>[1],
): string {
  return escapeInvisible(text, kind).replace(dropped, spelledOut)
}

/** Harmless text of at most `limit` units. */
export function clip(text: string, limit: number): string {
  const all = escapeControls(text.slice(0, 2 * limit))
  return all.length > limit ? `${all.slice(0, limit - 1).toWellFormed()}…` : all
}

/** As `clip`, on one line. */
export function oneLine(text: string, limit: number): string {
  return clip(text.replace(/\s+/g, ' ').trim(), limit)
}

/** Parts of at most `limit` units that add up to the text, cut after a line or a word if one is near. */
export function split(text: string, limit: number): string[] {
  const parts: string[] = []
  let start = 0
  while (text.length - start > limit) {
    const head = text.slice(start, start + limit)
    const gap = [head.lastIndexOf('\n'), head.lastIndexOf(' ')].find(at => at >= limit / 2)
    const whole = /[\ud800-\udbff]$/.test(head) ? limit - 1 : limit
    const length = gap === undefined ? whole : gap + 1
    parts.push(head.slice(0, length))
    start += length
  }
  return [...parts, text.slice(start)]
}
