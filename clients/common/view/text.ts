import { spelledOut } from '../conversation/index.ts'

const controls = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu
// biome-ignore lint/suspicious/noControlCharactersInRegex: A terminal's sequences start with one.
const colours = /\x1b\[[\d;?]{0,40}[A-Za-z]/g

/** Text from outside, with control and bidi characters spelled out. */
export function safe(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(controls, spelledOut)
}

/** A program's output, less its colours. Each state of a progress line is a line. */
export function printed(text: string): string {
  return safe(text.replace(colours, '').replace(/\r\n?/g, '\n'))
}

/** The address, if it is one that a host may open. */
export function webAddress(href: string): string | undefined {
  const url = URL.canParse(href) ? new URL(href) : undefined
  return url && ['http:', 'https:', 'mailto:'].includes(url.protocol) ? url.href : undefined
}

export function counted(number: number, noun: string): string {
  return `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`
}

/** Such as 12K. */
export function compact(number: number): string {
  return number.toLocaleString('en', { notation: 'compact' })
}
