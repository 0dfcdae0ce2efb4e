import type { JsonObject } from 'taploop'
import type { Effort } from 'taploop/kit'
import { choicesIn } from 'taploop/kit/models'

/** What a request asks for about reasoning. Each refusal of a model takes something away. */
export interface ReasoningOptions {
  readonly effort: string | undefined
  readonly summary: boolean
  /** Older servers give encrypted content only on request. */
  readonly encrypted: boolean
  readonly refusedEfforts: readonly string[]
}

const levels = ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max']
const unsupported = /unsupported|not support|unrecognized|unknown|not permitted|invalid|verified/i

/** What to ask of a model until it says otherwise. */
export function reasoningOptions(effort: Effort | undefined): ReasoningOptions {
  return { effort, summary: true, encrypted: true, refusedEfforts: [] }
}

/** The fields of a request's body. */
export function reasoningFields({ effort, summary, encrypted }: ReasoningOptions): JsonObject {
  const summarised = summary && effort !== 'none'
  return {
    ...((effort || summarised) && {
      reasoning: { ...(effort && { effort }), ...(summarised && { summary: 'auto' }) },
    }),
    ...(encrypted && { include: ['reasoning.encrypted_content'] }),
  }
}

/** What to ask for instead, if the words of a refusal name something that was asked for. */
export function reducedOptions(
  options: ReasoningOptions,
  wanted: string,
  words: string,
): ReasoningOptions | undefined {
  const { effort, summary, encrypted } = options
  if (!unsupported.test(words)) return undefined
  if (summary && /reasoning.summar/i.test(words)) return { ...options, summary: false }
  if (encrypted && /encrypted.content.{0,9} not supported|['"`]include\b/i.test(words))
    return { ...options, encrypted: false }
  if (effort && new RegExp(`reasoning.effort|['"\`]${effort}['"\`]`).test(words)) {
    const refusedEfforts = [...options.refusedEfforts, effort]
    const named = choicesIn(words)
    const offered = levels.filter(level => named.includes(level) && !refusedEfforts.includes(level))
    return { ...options, effort: nearest(wanted, offered), refusedEfforts }
  }
  if ((effort || summary) && /(parameter|argument|field)\W*(supplied\W*)?reasoning\b/i.test(words))
    return { ...options, effort: undefined, summary: false }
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
