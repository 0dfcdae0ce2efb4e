import type { Content } from 'taploop'

/** The most characters that an item holds of each kind of text. */
export const limits = { speech: 200_000, text: 20_000, liveOutput: 4000, summary: 300 } as const

/** Content in words. */
export function wordsOf(content: readonly Content[]): string {
  const words = content.map(part => (part.type === 'text' ? part.text : '[image]'))
  return words.reduce(
    (all, next) => (/\S$/.test(all) && /^\S/.test(next) ? `${all}\n` : all) + next,
    '',
  )
}

/** The last `limit` characters. It is a copy, since a slice would keep the whole text alive. */
export function tail(text: string, limit: number): string {
  return text.length <= limit ? text : structuredClone(text.slice(-limit))
}

/** The text without its middle, if it is longer than `limit`. */
export function clip(text: string, limit: number = limits.text): string {
  if (text.length <= limit) return text
  const gap = `\n[… ${text.length - limit} characters left out …]\n`
  return structuredClone(text.slice(0, limit / 2) + gap + text.slice(-limit / 2))
}

/** The start of a text, on one line. */
export function startOf(text: string): string {
  const start = structuredClone(text.slice(0, limits.summary)).replace(/\s+/g, ' ').trim()
  return text.length > limits.summary ? `${start}…` : start
}

/** A path from the working folder, if it is inside. */
export function shortPath(path: string, folder: string | undefined): string {
  const cwd = pathOf(folder)
  const isInside = cwd && path.startsWith(cwd) && /[\\/]/.test(path.charAt(cwd.length))
  return isInside ? path.slice(cwd.length + 1) : path
}

/** Whether this is a command that would take attached context for its arguments. */
export function takesNoContext(typed: string): boolean {
  return /^\/(clear|compact|context|cron|diff|help|mcp|model|permissions|plugins|rewind|todos|usage)(\s|$)/.test(
    typed,
  )
}

/** Such as "3 lines". */
export function counted(number: number, noun: string): string {
  return `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`
}

/** A cost in US dollars. One of a few cents has more places. */
export function dollars(cost: number): string {
  return `$${cost.toFixed(cost < 0.1 ? 4 : 2)}`
}

/** The path in a session's `cwd`, which may be an address such as `ssh://box/srv/app`. */
export function pathOf(cwd: string | undefined): string | undefined {
  return cwd?.replace(/^[a-z][a-z\d+.-]+:\/\/[^/]*/i, '')
}
