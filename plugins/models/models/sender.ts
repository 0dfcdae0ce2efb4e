import { type ActiveAgent, type Agent, type ModelRequest, messageOf, type Reply } from 'taploop'
import { inputTokens } from 'taploop/kit'
import { ModelError, type ModelErrorDetails, type Objection } from 'taploop/kit/models'
import { Conversation, stepsOf } from './conversation.ts'
import { type Drop, lostImage, marked } from './dropped-content.ts'
import { allowance, checkNotTrimmed, looksTrimmed, priced } from './measures.ts'
import { type FittedTools, type RefusedTools, refusesTools } from './refused-tools.ts'
import type { Model } from './registry.ts'
import { withoutSecrets } from './secrets.ts'
import { checkCallsParsed } from './unparsed-calls.ts'

const assumedWindow = 128_000

/** The drops that may answer an objection, from the smallest. */
const remedies: Partial<Record<Objection, readonly Drop[]>> = {
  reasoning: ['reasoning'],
  image: ['new_images', 'images'],
  any_image: ['images'],
}

const toolWarnings = [
  ['simplified', 'schema_simplified', 'gets a simpler input schema for these tools'],
  ['set_aside', 'tool_set_aside', 'goes on without these tools, whose definitions it refuses'],
] as const

/** A request as it came, and where it goes. */
interface RoutedRequest {
  readonly request: ModelRequest
  readonly model: Model
  readonly conversation: Conversation
  readonly refusedTools: RefusedTools
}

/** A request as it goes to an adapter. */
interface Attempt {
  readonly sent: ModelRequest
  /** The drops that earlier attempts called for. */
  readonly drops: readonly Drop[]
  /** The length of all text in its messages. */
  readonly characters: number
  /** The server has said that it takes no image at all. */
  readonly textOnly?: boolean
}

/** Makes one session's requests fit their model, and says what it had to do. */
export class Sender {
  readonly #agent: Agent
  /** Told of only once the model answers, so that a wrong key or URL gets one line, and not two. */
  #assumed: Set<string> | undefined
  #warned: Set<string> | undefined

  constructor(agent: Agent) {
    this.#agent = agent
  }

  async contextWindow(model: Model | undefined, signal: AbortSignal): Promise<number> {
    await model?.profile.discover('contextWindow', signal)
    const known = model?.profile.facts.contextWindow
    if (!known && model?.profile.settled && !signal.aborted) {
      this.#assumed ??= new Set()
      this.#assumed.add(model.settings.model)
    }
    return known ?? assumedWindow
  }

  /** Asks again only without something that the server objected to, so it comes to an end. */
  async send(request: ModelRequest, model: Model, asker: ActiveAgent): Promise<Reply> {
    const { adapter, profile, settings } = model
    await profile.discover('contextWindow', request.signal)
    const conversation = request.purpose === 'step' ? stepsOf(asker) : new Conversation()
    const known = profile.refusedTools
    let routed: RoutedRequest = { request, model, conversation, refusedTools: known }
    let attempt = attemptOf(routed, [])
    for (;;) {
      request.signal.throwIfAborted()
      try {
        const reply = await adapter.stream(attempt.sent, settings)
        profile.replied()
        if (attempt.textOnly) profile.learn({ images: false })
        if (routed.refusedTools !== known)
          profile.refusedTools = profile.refusedTools.and(routed.refusedTools)
        await checkNotTrimmed(attempt.sent, attempt.characters, reply, model)
        this.#review(routed, attempt, reply)
        checkCallsParsed(reply, request, settings)
        return priced(marked(reply, attempt.drops, settings), profile.facts.price)
      } catch (error) {
        request.signal.throwIfAborted()
        const { objection, contextWindow }: ModelErrorDetails =
          error instanceof ModelError ? error : {}
        if (contextWindow) profile.learn({ contextWindow })
        if (objection === 'tool') {
          routed = await withToolsRepaired(routed, error)
          attempt = { ...attempt, ...attemptOf(routed, attempt.drops) }
        } else {
          const repaired = objection && repairedAttempt(routed, attempt, objection)
          if (!repaired) throw withoutSecrets(error, settings)
          attempt = { ...repaired, textOnly: attempt.textOnly || objection === 'any_image' }
        }
        request.onDelta({ type: 'reset' })
      }
    }
  }

  #review(
    { request, model, refusedTools }: RoutedRequest,
    { sent, drops, characters }: Attempt,
    { usage, origin }: Reply,
  ): void {
    if (this.#assumed?.has(model.settings.model))
      this.#warn(
        model,
        'context_window_assumed',
        `has an unknown context window, so ${assumedWindow} tokens are assumed. Set its contextWindow.`,
      )
    if (drops.includes('reasoning'))
      this.#warn(model, 'reasoning_dropped', 'refused its earlier reasoning, and goes on without.')
    if (sent.messages !== request.messages && sent.messages.some(lostImage))
      this.#warn(
        model,
        'image_dropped',
        'cannot take an image in this conversation, and reads a note in its place.',
      )
    this.#reviewTools(model, refusedTools.fit(request.tools))
    if (origin?.effortRefused)
      this.#warn(
        model,
        'effort_refused',
        `refused the effort "${model.settings.effort}", and runs at its own default.`,
      )
    if (usage && looksTrimmed(sent, characters, usage))
      this.#warn(
        model,
        'prompt_trimmed',
        `counted only ${inputTokens(usage)} tokens of a far longer prompt, so its server may be dropping the rest. ` +
          "Raise the server's context size (OLLAMA_CONTEXT_LENGTH for Ollama), or set contextWindow to it.",
      )
  }

  #reviewTools(model: Model, { changes }: FittedTools): void {
    for (const [type, code, outcome] of toolWarnings) {
      const changed = changes.filter(change => change.type === type)
      const names = changed.map(({ name }) => name).join(', ')
      if (names) this.#warn(model, code, `${outcome}: ${names}. ${changed[0]?.reason}`, names)
    }
  }

  /** Warns once per session, model and cause. */
  #warn({ settings }: Model, code: string, text: string, cause = ''): void {
    const message = `"${settings.model}" ${text}`
    const key = `${code} ${settings.model} ${cause}`
    this.#warned ??= new Set()
    if (this.#warned.has(key)) return
    this.#warned.add(key)
    this.#agent.emit({ type: 'diagnostic', level: 'warning', code, message })
  }
}

function attemptOf(routed: RoutedRequest, drops: readonly Drop[]): Attempt {
  const { request, model, conversation, refusedTools } = routed
  const all: readonly Drop[] = model.profile.facts.images === false ? [...drops, 'images'] : drops
  const { messages, characters } = conversation.next(request.messages, all, model.settings)
  const { tools } = refusedTools.fit(request.tools)
  const fitted = { ...request, tools, messages, conversation: conversation.key }
  return { sent: { ...fitted, maxOutputTokens: allowance(fitted, model) }, drops, characters }
}

/** The request with a remedy for the tools that a refusal is about. Throws if there is none. */
async function withToolsRepaired(routed: RoutedRequest, refusal: unknown): Promise<RoutedRequest> {
  const { request, model } = routed
  const failure = withoutSecrets(refusal, model.settings)
  const refusedTools = await routed.refusedTools
    .after(request.tools, { words: messageOf(refusal), reason: failure.message }, tools =>
      refusesTools(model, request, tools),
    )
    .catch(error => {
      request.signal.throwIfAborted()
      throw withoutSecrets(error, model.settings)
    })
  if (!refusedTools) throw failure
  return { ...routed, refusedTools }
}

/** An attempt without the cause of an objection, if the refused one had any. */
function repairedAttempt(
  routed: RoutedRequest,
  { sent: refused, drops }: Attempt,
  objection: Objection,
): Attempt | undefined {
  if (objection === 'output_limit') {
    const next = attemptOf(routed, drops)
    return (next.sent.maxOutputTokens ?? 0) < (refused.maxOutputTokens ?? 0) ? next : undefined
  }
  return remedies[objection]
    ?.filter(drop => !drops.includes(drop))
    .map(drop => attemptOf(routed, [...drops, drop]))
    .find(({ sent }) => sent.messages.some((message, at) => message !== refused.messages[at]))
}
