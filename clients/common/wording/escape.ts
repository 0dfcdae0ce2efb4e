const controls = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu

/** Text from outside, in which nothing can drive a terminal, or hide or reorder what is around it. */
export function escapeControls(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(controls, spelledOut)
}

/** The same, cut to at most `limit` UTF-16 units. */
export function truncate(text: string, limit: number): string {
  const all = escapeControls(text.slice(0, 2 * limit + 2))
  return all.length > limit ? `${all.slice(0, limit - 1).replace(/\p{Cs}$/u, '')}…` : all
}

/** The same, on one line. */
export function oneLine(text: string, limit = 2000): string {
  return truncate(text.replace(/\s+/g, ' ').trim(), limit)
}

/** How a tab is shown where it matters. */
export const tabMark = '⇥'

/** Each character that is invisible, is a false space, or moves others, by the kind of text. */
export const invisible = {
  /** Tabs and line breaks stay, as in a diff. */
  text: /((?![ \n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{DI}\u2800])/gu,
  /** Also a tab, which can end a here-document, the mark for one, and a space that ends a line. */
  quote: /( $|(?![ \n])[⇥\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{DI}\u2800])/gmu,
  /** Also a tab and a line break, so that a name cannot pose as a further line of a request. */
  line: /( $|(?![ \n])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{DI}\u2800])/gmu,
} as const

/** For what a person agrees to: the text with every character in sight. */
export function escapeInvisible(text: string, kind: keyof typeof invisible = 'text'): string {
  const escaped = text.replace(invisible[kind], spelledOut)
  return kind === 'line' ? escaped.replaceAll('\n', '\\n') : escaped
}

/** A character by its number, or a tab by its mark. */
export function spelledOut(character: string): string {
  if (character === '\t') return tabMark
  return `\\u{${character.codePointAt(0)?.toString(16)}}`
}
