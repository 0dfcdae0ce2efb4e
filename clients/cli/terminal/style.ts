import { styleText } from 'node:util'
import type { SelectListTheme } from '@earendil-works/pi-tui'

/** Gives text a look. */
export type Style = (text: string) => string

/** Only the terminal's own sixteen colours, so that light and dark themes both work. */
const style =
  (name: Parameters<typeof styleText>[0]): Style =>
  text =>
    text !== '' && coloured ? styleText(name, text) : text

const coloured = process.stdout.isTTY && process.stdout.hasColors()

export const plain: Style = text => text
export const bold = style('bold')
export const dim = style('dim')
export const italic = style('italic')
export const underline = style('underline')
export const struck = style('strikethrough')
export const accent = style('cyan')
export const green = style('green')
export const yellow = style('yellow')
export const red = style('red')

export const listTheme: SelectListTheme = {
  selectedPrefix: accent,
  selectedText: accent,
  description: dim,
  scrollInfo: dim,
  noMatch: dim,
}
