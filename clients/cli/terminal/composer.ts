import type { Content, TextPart } from 'taploop'
import { escapeControls } from '../../common/wording/index.ts'
import { Field } from './field.ts'
import type { Screen } from './screen.ts'

const [pasteStart, pasteEnd] = ['\x1b[200~', '\x1b[201~']
const pasteMarker = /\[paste #(\d+) (?:\+\d+ lines|\d+ chars)\]/g

/**
 * Where a message is written. The editor shows a long paste as a marker. That is sent as it was
 * pasted, and as `literal`, so that no `@path` or `/command` in it counts.
 */
export class Composer {
  readonly field: Field
  readonly #pastes = new Map<string, string>()
  #before = ''

  constructor(screen: Screen, onSend: (parts: TextPart[]) => void) {
    this.field = new Field(screen)
    this.field.onSubmit = text => {
      const pieces = this.#partsOf(this.#before.trim())
      const parts = pieces.some(part => part.literal) ? pieces : [{ type: 'text', text } as const]
      this.#pastes.clear()
      if (text !== '') onSend(parts)
    }
  }

  get text(): string {
    return this.field.getText()
  }

  press(key: string): void {
    this.#before = this.text
    this.field.handleInput(key)
    if (!key.startsWith(pasteStart)) return
    const added = [...this.text.matchAll(pasteMarker)].find(
      ([marker]) => !this.#before.includes(marker),
    )
    if (added)
      this.#pastes.set(
        added[0],
        key.slice(pasteStart.length, -pasteEnd.length).replace(/\r\n?/g, '\n'),
      )
  }

  /** Puts input back, in front of what is being written. */
  restore(inputs: readonly (readonly Content[])[]): void {
    const draft = this.text
    this.field.setText('')
    for (const [index, content] of inputs.entries()) {
      if (index > 0) this.field.insertTextAtCursor('\n')
      for (const part of content) {
        if (part.type !== 'text') continue
        if (part.literal) this.press(pasteStart + part.text.replaceAll(pasteEnd, '') + pasteEnd)
        else this.field.insertTextAtCursor(escapeControls(part.text))
      }
    }
    if (draft !== '') this.field.insertTextAtCursor(`\n${draft}`)
  }

  #partsOf(text: string): TextPart[] {
    return text
      .split(/(\[paste #\d+ [^\]]+\])/)
      .map((piece): TextPart => {
        const pasted = this.#pastes.get(piece)
        return pasted
          ? { type: 'text', text: pasted, literal: true }
          : { type: 'text', text: piece }
      })
      .filter(part => part.text.trim() !== '')
  }
}
