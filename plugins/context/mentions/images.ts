import {
  type Agent,
  type Content,
  errorInfo,
  type Hooks,
  type ImagePart,
  type Input,
  noUsage,
  TaploopError,
} from 'taploop'
import { admitImage } from 'taploop/kit'

/** Checks the images in what is sent by their bytes, before they can reach a queue or the history. */
export function checkImages(hooks: Hooks, main: Agent): void {
  /** Images that have passed and are not in the history yet, which must have room for them too. */
  let waiting: ImagePart[] = []
  let previous: Promise<unknown> = Promise.resolve()

  async function check(input: Input): Promise<void> {
    if (!input.content.some(isImage)) return
    const content = await admitted(input.content, waiting, main)
    if (input.signal.aborted) return
    waiting.push(...content.filter(isImage))
    input.content = content
  }

  function arrived(content: readonly Content[]): void {
    for (const { data } of content.filter(isImage)) {
      const at = waiting.findIndex(image => image.data === data)
      if (at >= 0) waiting.splice(at, 1)
    }
  }

  // One after the other, so that text cannot overtake an image that is being checked.
  // Ahead of all others, since an interrupt skips the taps that have not begun.
  hooks.input.tap({ name: 'images', stage: 'enter' }, async input => {
    const checked = previous.then(() => check(input))
    previous = checked.catch(() => {})
    await checked
    // It has not reached the queue, which would hand it back.
    if (!input.signal.aborted) return undefined
    return { status: 'interrupted', text: '', usage: noUsage, returned: input.content }
  })

  hooks.record.tap({ name: 'delivered', stage: 'last' }, entry => {
    if (entry.type === 'message' && entry.message.role === 'user') arrived(entry.message.content)
  })
  hooks.event.tap('returned', event => {
    if (event.type === 'input.returned') arrived(event.content)
  })
  hooks.idle.tap({ name: 'refused', stage: 'last' }, () => {
    if (!main.busy) waiting = []
  })
}

async function admitted(
  sent: readonly Content[],
  waiting: readonly Content[],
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
      ...main.messages,
      { role: 'user', content: [...waiting, ...content] } as const,
    ]
    const ahead: Agent = { ...main, messages, state: create => create() }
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
