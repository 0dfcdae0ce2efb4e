import { styleText } from 'node:util'

/** Control characters, and those that reorder text, could hide or fake what a person is shown. */
const deceptive = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu

/** Text from a model, a tool or a server, with escape sequences made visible and harmless. */
export function escapeControls(text: string): string {
  return text
    .replaceAll('\r\n', '\n')
    .replace(deceptive, character => `\\u{${character.charCodeAt(0).toString(16)}}`)
}

/** Harmless text on one line, of at most `limit` characters. */
export function oneLine(text: string, limit = 2000): string {
  const characters = [
    ...escapeControls(text.slice(0, limit * 4))
      .replace(/\s+/g, ' ')
      .trim(),
  ]
  return characters.length > limit
    ? `${characters.slice(0, limit - 1).join('')}…`
    : characters.join('')
}

/** Writes a line of progress to stderr, in colour where a terminal wants it. */
export function say(text: string, style?: Parameters<typeof styleText>[0]): void {
  const coloured = style && process.stderr.isTTY && process.stderr.hasColors()
  process.stderr.write(`${coloured ? styleText(style, text) : text}\n`)
}

/** JSON leaves some control characters as they are. */
export function escapedJson(value: object): string {
  return JSON.stringify(value).replace(/[^ -~]/g, character =>
    escapeControls(character) === character
      ? character
      : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}
