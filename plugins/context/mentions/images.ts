import {
  type Agent,
  type Content,
  errorInfo,
  type ImagePart,
  type Input,
  noUsage,
  TaploopError,
  type TurnResult,
} from 'taploop'
import { admitImage, type ImageReader, inOrder, sentMessages } from 'taploop/kit'

/** Checks the images in what is sent by their bytes, before they can reach a queue or the history. */
export class ImageCheck {
  /** Images that have passed and are not in the history yet, which must have room for them too. */
  #waiting: readonly ImagePart[] = []

  /** One input after the other, so that text cannot overtake an image that is being checked. */
  async check(input: Input, main: Agent): Promise<TurnResult | undefined> {
    await inOrder(this, () => this.#admit(input, main))
    // It has not reached the queue, which would hand it back.
    if (!input.signal.aborted) return undefined
    return { status: 'interrupted', text: '', usage: noUsage, returned: input.content }
  }

  /** This content is in the history now, or never will be. By default, that holds for all. */
  release(content: readonly Content[] = this.#waiting): void {
    for (const { data } of content.filter(isImage)) {
      const at = this.#waiting.findIndex(image => image.data === data)
      if (at >= 0) this.#waiting = this.#waiting.toSpliced(at, 1)
    }
  }

  async #admit(input: Input, main: Agent): Promise<void> {
    if (!input.content.some(isImage)) return
    const content = await admitted(input, () => this.#waiting, main).catch(error => {
      if (!input.signal.aborted) throw error
    })
    if (!content || input.signal.aborted) return
    this.#waiting = [...this.#waiting, ...content.filter(isImage)]
    input.content = content
  }
}

async function admitted(
  { content: sent, signal }: Input,
  waiting: () => readonly Content[],
  main: Agent,
): Promise<readonly Content[]> {
  const content: Content[] = []
  for (const part of sent) {
    if (!isImage(part)) {
      content.push(part)
      continue
    }
    // The agent as it would be with this input, apart from the state of a batch that may be running.
    const messages = [
      ...sentMessages(main),
      { role: 'user', content: [...waiting(), ...content] } as const,
    ]
    const ahead: ImageReader = { ...main, messages, signal, state: create => create() }
    const bytes = Buffer.from(part.data.replace(/^data:[^,]{0,100},/, ''), 'base64')
    const image = await admitImage(bytes, ahead).catch(cause => {
      const { code, message } = errorInfo(cause)
      const number = content.filter(isImage).length + 1
      throw new TaploopError(code, `Image ${number} is refused, and nothing was sent. ${message}`)
    })
    content.push(Object.freeze(image))
  }
  return Object.freeze(content)
}

function isImage(part: Content): part is ImagePart {
  return part.type === 'image'
}
