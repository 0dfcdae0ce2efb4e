import type { Content, Message, Reply } from 'taploop'
import type { ModelSettings } from 'taploop/kit'
import { textPart } from 'taploop/kit/models'

/**
 * What is left out of the messages before a reply: all reasoning, all images, or the images since
 * the reply before. A reply's `origin.cuts` lists the drops that got it accepted. So the history itself
 * remembers them, through a resume or a fork, and only those that worked.
 */
export type Drop = 'reasoning' | 'images' | 'new_images'

const note = textPart('[An image was left out: this model cannot take it.]')

/** Drops content from one conversation's requests. Each message is changed once, so that it keeps its identity. */
export class ContentDropper {
  readonly #withoutImages = cached(withoutImages)
  readonly #withoutReasoning = cached(withoutReasoning)

  /** The messages with these drops, and with those that this model's earlier replies needed. */
  apply(messages: readonly Message[], drops: readonly Drop[], model: ModelSettings): Message[] {
    const active = new Set<unknown>(drops)
    const result = [...messages]
    for (let index = messages.length - 1; index >= 0; index--) {
      const message = messages[index] as Message
      if (message.role === 'assistant') {
        if (active.has('reasoning')) result[index] = this.#withoutReasoning(message)
        active.delete('new_images')
        for (const drop of dropsOf(message, model)) active.add(drop)
      } else if (active.has('images') || active.has('new_images'))
        result[index] = this.#withoutImages(message)
    }
    return result
  }
}

/** The reply, marked with the drops that its request needed. */
export function marked(reply: Reply, drops: readonly Drop[], settings: ModelSettings): Reply {
  const { provider, model } = settings
  return drops.length > 0
    ? { ...reply, origin: { ...reply.origin, provider, model, cuts: drops } }
    : reply
}

/** Whether a message has a note in place of an image. */
export function lostImage(message: Message): boolean {
  if (message.role === 'tool') return message.results.some(({ content }) => content.includes(note))
  return message.role === 'user' && message.content.includes(note)
}

function dropsOf({ origin }: Reply, { provider, model }: ModelSettings): readonly unknown[] {
  const applies = origin?.cuts && origin.provider === provider && origin.model === model
  return applies && Array.isArray(origin.cuts) ? origin.cuts : []
}

function withoutImages(message: Message): Message {
  const hasImage = ({ content }: { readonly content: readonly Content[] }): boolean =>
    content.some(part => part.type === 'image')
  const swapped = <Body extends { readonly content: readonly Content[] }>(body: Body): Body => ({
    ...body,
    content: body.content.map(part => (part.type === 'image' ? note : part)),
  })
  if (message.role === 'user') return hasImage(message) ? swapped(message) : message
  if (message.role === 'assistant' || !message.results.some(hasImage)) return message
  return { ...message, results: message.results.map(swapped) }
}

function withoutReasoning(message: Message): Message {
  if (message.role !== 'assistant') return message
  if (!message.content.some(part => part.type === 'reasoning' || part.native)) return message
  const content = message.content.flatMap(part =>
    part.type === 'reasoning' ? [] : { ...part, native: undefined },
  )
  return { ...message, content, origin: undefined }
}

function cached(drop: (message: Message) => Message): (message: Message) => Message {
  const done = new WeakMap<Message, Message>()
  return message => {
    if (!Object.isFrozen(message)) return drop(message)
    const result = done.get(message) ?? Object.freeze(drop(message))
    done.set(message, result)
    return result
  }
}
