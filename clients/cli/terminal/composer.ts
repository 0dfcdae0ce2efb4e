import { matchesKey } from '@earendil-works/pi-tui'
import type { Content, ImagePart } from 'taploop'
import { escapeControls } from '../../common/wording/index.ts'
import { Field, pasteEnd, pasteStart } from './field.ts'
import { clipboardImage, droppedImages } from './images.ts'
import type { Screen } from './screen.ts'

const pasteMarker = /\[paste #(\d+) (?:\+\d+ lines|\d+ chars)\]/g

/** What takes the things that a person enters. */
export interface Receiver {
  submit(content: readonly Content[]): void
  /** Takes what follows a `!`. */
  runOwn(command: string): void
  attempt(work: Promise<unknown>): void
}

/**
 * Where a message is written. The editor shows an image or a long paste as a marker. The paste is
 * sent as it was pasted, and as `literal`, so that no `@path` or `/command` in it counts.
 */
export class Composer {
  readonly field: Field
  readonly #screen: Screen
  readonly #receiver: Receiver
  readonly #marked = new Map<string, Content>()
  #before = ''
  #images = 0

  constructor(screen: Screen, receiver: Receiver) {
    this.#screen = screen
    this.#receiver = receiver
    this.field = new Field(screen)
    this.field.onSubmit = submitted => {
      const written = this.#before.replace(/^[ \n]+/, '').trimEnd()
      // The same Enter may have completed the name of a command.
      const parts = this.#partsOf(/^\/\S*$/.test(written) ? submitted : written)
      const texts = parts.flatMap(part => (part.type === 'text' ? part.text : []))
      this.#marked.clear()
      if (isOwnCommand(this.#before) && texts.length === parts.length)
        receiver.runOwn(texts.join('').slice(1).trim())
      else if (parts.length > 0)
        receiver.submit(parts.filter(part => part.type !== 'text' || part.text.trim() !== ''))
    }
  }

  get text(): string {
    return this.field.getText()
  }

  /** Whether Enter would run the text in the shell. */
  get isOwnCommand(): boolean {
    return isOwnCommand(this.text)
  }

  press(key: string): void {
    const pasted = key.startsWith(pasteStart) && key.slice(pasteStart.length, -pasteEnd.length)
    // A terminal that is asked to paste a picture sends an empty paste, if anything.
    if (pasted === '' || matchesKey(key, 'ctrl+v') || matchesKey(key, 'alt+v'))
      this.#receiver.attempt(this.#attach(async () => [await clipboardImage()]))
    else if (pasted) {
      const isForCommand = this.isOwnCommand || /^\/[^\s/]+\s/.test(this.text)
      this.#paste(pasted)
      if (!isForCommand) this.#receiver.attempt(this.#attach(() => droppedImages(pasted)))
    } else {
      this.#before = this.text
      this.field.handleInput(key)
    }
  }

  /** Puts input back, in front of what is being written. */
  restore(inputs: readonly (readonly Content[])[]): void {
    const draft = this.text
    this.field.setText('')
    for (const [index, content] of inputs.entries()) {
      if (index > 0) this.field.insertTextAtCursor('\n')
      for (const part of content) {
        if (part.type === 'image') this.#mark(part)
        else if (part.literal) this.#paste(part.text.replaceAll(pasteEnd, ''))
        else this.field.insertTextAtCursor(escapeControls(part.text))
      }
    }
    // Words that were meant for the model must not come back as a command.
    if (this.isOwnCommand) this.field.setText(` ${this.text}`)
    if (draft !== '') this.field.insertTextAtCursor(`\n${draft}`)
  }

  #paste(text: string): void {
    const before = this.text
    this.field.handleInput(pasteStart + text + pasteEnd)
    const added = this.text.match(pasteMarker)?.find(marker => !before.includes(marker))
    if (added)
      this.#marked.set(added, { type: 'text', text: text.replace(/\r\n?/g, '\n'), literal: true })
  }

  /** Images that are at hand are marked at once, ahead of an Enter that follows. */
  async #attach(read: () => ImagePart[] | Promise<ImagePart[]>): Promise<void> {
    const images = read()
    for (const image of Array.isArray(images) ? images : await images) this.#mark(image)
    this.#screen.requestRender()
  }

  #mark(image: ImagePart): void {
    const marker = `[image #${++this.#images}]`
    this.#marked.set(marker, image)
    this.field.insertTextAtCursor(/\S$/.test(this.text) ? ` ${marker}` : marker)
  }

  #partsOf(text: string): Content[] {
    return text
      .split(/(\[(?:paste #\d+ [^\]]+|image #\d+)\])/)
      .filter(piece => piece !== '')
      .map(piece => this.#marked.get(piece) ?? { type: 'text', text: piece })
  }
}

/** `![` starts a picture in Markdown. */
function isOwnCommand(text: string): boolean {
  return /^!(?!\[(?!paste #))/.test(text)
}
