import type { Content, ImagePart } from 'taploop'
import { counted, takesNoContext } from '../wording/index.ts'
import type { Chip, InputContext } from './types.ts'

const gap = '\n\n'

function labelOf(text: string): string {
  return /^.{1,200}$/.test(text) ? text : counted(text.split('\n').length, 'line')
}

/** The message that the person is writing. */
export class Draft {
  text: string
  chips: readonly Chip[]
  readonly #onText: (text: string) => void
  /** Those last sent, to name them if they come back. */
  #sent: readonly Chip[] = []
  #unnamed = 0
  /** The latest texts that were sent, and those handed back since, to keep them in order. */
  #said: readonly string[] = []
  #restored: readonly string[] = []

  constructor(text: string, chips: readonly Chip[], onText: (text: string) => void) {
    this.text = text
    this.chips = chips.map(chip => ({ ...chip, id: `unnamed ${++this.#unnamed}` }))
    this.#onText = onText
  }

  write(text: string): void {
    this.text = text
    this.#onText(text)
  }

  add({ label, id = label, text, fields }: InputContext): void {
    this.remove(id)
    if (text.trim() === '') return
    this.chips = [
      ...this.chips,
      { id, label, part: { ...fields, type: 'text', text, literal: true } },
    ]
  }

  addImage(label: string, part: ImagePart): void {
    this.#append(label, part)
  }

  /** Context alone is no message, but an image is. */
  get isMessage(): boolean {
    return this.text.trim() !== '' || this.chips.some(({ part }) => part.type === 'image')
  }

  remove(id: string): void {
    this.chips = this.chips.filter(chip => chip.id !== id)
  }

  /** Empties it, and gives what it held, if that is a message. */
  take(): readonly Content[] {
    const text = this.text.trim()
    if (!this.isMessage) return []
    this.write('')
    this.#said = [...this.#said, text].slice(-100)
    this.#restored = []
    // The context waits for the next message.
    if (takesNoContext(text)) return [{ type: 'text', text }]
    const { chips } = this
    this.chips = []
    this.#sent = [...this.#sent, ...chips.filter(({ part }) => part.type === 'text')].slice(-20)
    const parts = chips.map(({ part }) => part)
    return text === '' ? parts : [{ type: 'text', text }, ...parts]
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
      this.#sent.findLast(holds)?.label ?? (part.type === 'text' ? labelOf(part.text) : 'Image')
    this.#append(label, part)
  }

  #append(label: string, part: Content): void {
    this.chips = [...this.chips, { id: `unnamed ${++this.#unnamed}`, label, part }]
  }
}
