import type { Content } from 'taploop'
import { counted, takesNoContext } from '../wording/index.ts'
import type { InputContext } from './types.ts'

/** A part of the next message that the person did not type. */
export interface Chip {
  readonly id: string
  readonly label: string
  readonly part: Content
}

/** The message that the person is writing. */
export class Draft {
  text: string
  chips: readonly Chip[] = []
  readonly #onText: (text: string) => void
  /** Those last sent, to name them if they come back. */
  #sent: readonly Chip[] = []
  #unnamed = 0

  constructor(text: string, onText: (text: string) => void) {
    this.text = text
    this.#onText = onText
  }

  write(text: string): void {
    this.text = text
    this.#onText(text)
  }

  add({ label, id = label, text }: InputContext): void {
    this.remove(id)
    if (text.trim() === '') return
    this.chips = [...this.chips, { id, label, part: { type: 'text', text, literal: true } }]
  }

  remove(id: string): void {
    this.chips = this.chips.filter(chip => chip.id !== id)
  }

  /** Empties it, and gives what it held. Context alone is no message. */
  take(): readonly Content[] {
    const text = this.text.trim()
    if (text === '') return []
    this.write('')
    // The context waits for the next message.
    if (takesNoContext(text)) return [{ type: 'text', text }]
    const { chips } = this
    this.chips = []
    this.#sent = [...this.#sent, ...chips].slice(-20)
    return [{ type: 'text', text }, ...chips.map(({ part }) => part)]
  }

  /** Takes input back, ahead of what is there. What was `literal` stays so, as a chip. */
  restore(inputs: readonly (readonly Content[])[]): void {
    const typed: string[] = []
    for (const part of inputs.flat()) {
      if (part.type === 'text' && !part.literal) typed.push(part.text)
      else this.#keep(part)
    }
    this.write([...typed, this.text].filter(Boolean).join('\n\n'))
  }

  #keep(part: Content): void {
    const holds = (chip: Chip) =>
      chip.part.type === 'text' && part.type === 'text' && chip.part.text === part.text
    if (this.chips.some(holds)) return
    const label =
      this.#sent.findLast(holds)?.label ??
      (part.type === 'text' ? counted(part.text.split('\n').length, 'line') : 'Image')
    this.chips = [...this.chips, { id: `returned ${++this.#unnamed}`, label, part }]
  }
}
