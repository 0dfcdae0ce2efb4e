import type { ActiveAgent, Message } from 'taploop'
import type { ModelSettings } from 'taploop/kit'
import { RequestCache } from 'taploop/kit/models'
import { ContentDropper, type Drop } from './dropped-content.ts'

/** What is known of a series of requests, each of which mostly extends the one before. */
export class Conversation {
  /** What adapters key their own knowledge by. */
  readonly key = {}
  readonly #seen = new RequestCache()
  readonly #dropper = new ContentDropper()
  /** What the messages hold, up to and including each. */
  readonly #found: Found[] = []

  /**
   * The messages of the next request, with these drops and those that this model's earlier replies
   * needed, and the length of their text. They are the same array if there can be nothing to drop.
   */
  next(
    messages: readonly Message[],
    drops: readonly Drop[],
    model: ModelSettings,
  ): { readonly messages: readonly Message[]; readonly characters: number } {
    const { characters, images, drops: earlier } = this.#survey(messages)
    const matters = earlier || drops.some(drop => images || drop === 'reasoning')
    return {
      messages: matters ? this.#dropper.apply(messages, drops, model) : messages,
      characters,
    }
  }

  #survey(messages: readonly Message[]): Found {
    this.#found.length = this.#seen.advance(messages)
    let found = this.#found.at(-1) ?? { characters: 0, images: false, drops: false }
    for (const message of messages.slice(this.#found.length)) {
      found = { ...found }
      if (message.role === 'assistant' && message.origin?.cuts) found.drops = true
      for (const { content } of message.role === 'tool' ? message.results : [message])
        for (const part of content) {
          if (part.type === 'text') found.characters += part.text.length
          if (part.type === 'image') found.images = true
        }
      this.#found.push(found)
    }
    return found
  }
}

interface Found {
  characters: number
  images: boolean
  drops: boolean
}

const byTurn = new WeakMap<ActiveAgent, Conversation>()
const latest = (): { conversation?: WeakRef<Conversation> } => ({})

/**
 * An agent's steps. Between turns they are held only weakly, so that an idle session has its history
 * once, and a turn that follows soon writes only what is new.
 */
export function stepsOf(agent: ActiveAgent): Conversation {
  agent.signal.throwIfAborted()
  const known = byTurn.get(agent)
  if (known) return known
  const slot = agent.state(latest)
  const conversation = slot.conversation?.deref() ?? new Conversation()
  slot.conversation = new WeakRef(conversation)
  byTurn.set(agent, conversation)
  agent.signal.addEventListener('abort', () => byTurn.delete(agent))
  return conversation
}
