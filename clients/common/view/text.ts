import { escapeControls } from '../wording/index.ts'

// biome-ignore lint/suspicious/noControlCharactersInRegex: A terminal's sequences start with one.
const colours = /\x1b\[[\d;?]{0,40}[A-Za-z]/g

/** A program's output, less its colours. Each state of a progress line is a line. */
export function printed(text: string): string {
  return escapeControls(text.replace(colours, '').replace(/\r\n?/g, '\n'))
}

/** The address, if it is one that a host may open. */
export function webAddress(href: string): string | undefined {
  const url = URL.canParse(href) ? new URL(href) : undefined
  return url && ['http:', 'https:', 'mailto:'].includes(url.protocol) ? url.href : undefined
}

/** Such as 12K. */
export function compact(number: number): string {
  return number.toLocaleString('en', { notation: 'compact' })
}
