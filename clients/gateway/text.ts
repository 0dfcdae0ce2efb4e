import { escapeInvisible, spelledOut } from '../common/wording/index.ts'

/** Marks that Telegram takes out of a message. */
const dropped = /\u030a|\u0333|\u033f/g

/** Text in which every character can be seen, for what a person is to approve. */
export function escapeInvisibleInChat(
  text: string,
  kind?: Parameters<typeof escapeInvisible>[1],
): string {
  return escapeInvisible(text, kind).replace(dropped, spelledOut)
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
