import type { JsonObject } from 'taploop'
import type { Effort } from 'taploop/kit'
import { choicesIn } from 'taploop/kit/models'

/** What a request asks for about reasoning. Each refusal of a model takes something away. */
export interface Asking {
  readonly effort: string | undefined
  readonly summary: boolean
  /** Older servers give encrypted content only on request. */
  readonly encrypted: boolean
  readonly refusedEfforts: readonly string[]
}

const levels = ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max']
const unwanted = /unsupported|not support|unrecognized|unknown|not permitted|invalid|verified/i

/** What to ask of a model until it says otherwise. */
export function askingFor(effort: Effort | undefined): Asking {
  return { effort, summary: true, encrypted: true, refusedEfforts: [] }
}

/** The fields of a request's body. */
export function reasoningFields({ effort, summary, encrypted }: Asking): JsonObject {
  const summarised = summary && effort !== 'none'
  return {
    ...((effort || summarised) && {
      reasoning: { ...(effort && { effort }), ...(summarised && { summary: 'auto' }) },
    }),
    ...(encrypted && { include: ['reasoning.encrypted_content'] }),
  }
}

/** What to ask for instead, if the words of a refusal name something that was asked for. */
export function askingLess(asking: Asking, wanted: string, words: string): Asking | undefined {
  const { effort, summary, encrypted } = asking
  if (!unwanted.test(words)) return undefined
  if (summary && /reasoning.summar/i.test(words)) return { ...asking, summary: false }
  if (encrypted && /encrypted.content.{0,9} not supported|['"`]include\b/i.test(words))
    return { ...asking, encrypted: false }
  if (effort && new RegExp(`reasoning.effort|['"\`]${effort}['"\`]`).test(words)) {
    const refusedEfforts = [...asking.refusedEfforts, effort]
    const named = choicesIn(words)
    const offered = levels.filter(level => named.includes(level) && !refusedEfforts.includes(level))
    return { ...asking, effort: nearest(wanted, offered), refusedEfforts }
  }
  if ((effort || summary) && /(parameter|argument|field)\W*(supplied\W*)?reasoning\b/i.test(words))
    return { ...asking, effort: undefined, summary: false }
  return undefined
}

/** Of two that are as near, the higher. Reasoning that is wanted is never turned off. */
function nearest(wanted: string, offered: readonly string[]): string | undefined {
  const distance = (level: string): number =>
    Math.abs(levels.indexOf(level) - levels.indexOf(wanted))
  return offered
    .filter(level => level !== 'none')
    .sort((a, b) => distance(b) - distance(a))
    .at(-1)
}
