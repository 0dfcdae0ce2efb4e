import type { Content } from 'taploop'
import { counted, takesNoContext } from '../wording/index.ts'
import type { InputContext } from './types.ts'

/** A part of the next message that the person did not type. */
export interface Chip {
  readonly id: string
  readonly label: string
  readonly part: Content
}

const gap = '\n\n'

/** The message that the person is writing. */
export class Draft {
  text: string
  chips: readonly Chip[] = []
  readonly #onText: (text: string) => void
  /** Those last sent, to name them if they come back. */
  #sent: readonly Chip[] = []
  #unnamed = 0
  /** The latest texts that were sent, and those handed back since, to keep them in order. */
  #said: readonly string[] = []
  #restored: readonly string[] = []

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
    this.#said = [...this.#said, text].slice(-100)
    this.#restored = []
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
    const front = this.#restored.map(text => text + gap).join('')
    const isInFront = (this.text + gap).startsWith(front)
    const place = (text: string): number => this.#said.lastIndexOf(text)
    this.#restored = [...(isInFront ? this.#restored : []), ...typed].sort(
      (a, b) => place(a) - place(b),
    )
    const rest = this.text.slice(isInFront ? front.length : 0)
    this.write([...this.#restored, rest].filter(Boolean).join(gap))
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
