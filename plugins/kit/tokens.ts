import { imageMeta } from 'image-meta'
import type { Content, ImagePart, Message, Prompt, Reply, ToolSpec, Usage } from 'taploop'

/** Providers charge for each square of an image, but some have a flat rate and all have a cap. */
const image = { square: 28, least: 1100, most: 4800 }
/** Roles, ids and separators. */
const framing = 8

/** Keyed weakly by frozen objects, and holding only numbers. */
const estimates = new WeakMap<object, number>()

/** A guess that errs high: code takes about 3.5 bytes a token, and Chinese about 3. */
export function textTokens(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / 3)
}

/** An estimate for one image, from the size in its header. */
export function imageTokens({ data }: ImagePart): number {
  try {
    const { width, height } = imageMeta(Buffer.from(data.slice(0, 2 ** 18), 'base64'))
    const squares = Math.ceil(width / image.square) * Math.ceil(height / image.square)
    return Math.max(image.least, Math.min(squares || image.most, image.most))
  } catch {
    return image.most
  }
}

/** An estimate for one message. Each is measured once. */
export function messageTokens(message: Message): number {
  return remembered(message, () => {
    const bodies = message.role === 'tool' ? message.results : [message]
    return sum<Pick<Reply, 'content'> | { readonly content: readonly Content[] }>(
      bodies,
      ({ content }) => framing + sum<Content | Reply['content'][number]>(content, partTokens),
    )
  })
}

/** An estimate for several messages, whatever usage they carry. */
export function messagesTokens(messages: readonly Message[]): number {
  return sum(messages, messageTokens)
}

/** An estimate for what every request repeats: the system prompt and the tools. */
export function fixedTokens({ system, tools }: Pick<Prompt, 'system' | 'tools'>): number {
  const toolTokens = (tool: ToolSpec): number =>
    remembered(tool, () => textTokens(JSON.stringify(tool)))
  return sum(system, textTokens) + remembered(tools, () => sum(tools, toolTokens))
}

/** All input of a request, cached or not. */
export function inputTokens(usage: Usage): number {
  return usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens
}

/** A prompt, and what `promptTokens` gave for it. */
export interface Measured {
  readonly prompt: Pick<Prompt, 'system' | 'tools' | 'messages'>
  readonly tokens: number
}

/**
 * The size of a prompt: what the server counted for the last reply, and an estimate of what has
 * come since. Whoever changes the messages before a reply must therefore remove its usage.
 * Given an `earlier` prompt that this one extends, it takes constant time even without usage.
 */
export function promptTokens(prompt: Measured['prompt'], earlier?: Measured): number {
  let since = 0
  for (let index = prompt.messages.length - 1; index >= 0; index--) {
    const message = prompt.messages[index] as Message
    const usage = message.role === 'assistant' ? message.usage : undefined
    if (usage && inputTokens(usage) > 0) return inputTokens(usage) + usage.outputTokens + since
    if (earlier?.prompt.messages.length === index + 1 && earlier.prompt.messages[index] === message)
      return earlier.tokens - fixedTokens(earlier.prompt) + fixedTokens(prompt) + since
    since += messageTokens(message)
  }
  return fixedTokens(prompt) + since
}

function partTokens(part: Content | Reply['content'][number]): number {
  if (part.type === 'image') return imageTokens(part)
  return part.type === 'call' ? framing + textTokens(JSON.stringify(part)) : textTokens(part.text)
}

function remembered(key: object, measure: () => number): number {
  const known = estimates.get(key)
  if (known !== undefined) return known
  const tokens = measure()
  if (Object.isFrozen(key)) estimates.set(key, tokens)
  return tokens
}

function sum<Item>(items: readonly Item[], measure: (item: Item) => number): number {
  return items.reduce((total, item) => total + measure(item), 0)
}
