import { type ActiveAgent, type Agent, type ModelRequest, messageOf, type Reply } from 'taploop'
import { inputTokens } from 'taploop/kit'
import { ModelError, type ModelErrorDetails, type Objection } from 'taploop/kit/models'
import { Conversation, stepsOf } from './conversation.ts'
import { type Cut, lostImage, marked } from './cuts.ts'
import { allowance, checkNotTrimmed, looksTrimmed, priced } from './measures.ts'
import { type FittedTools, type RefusedTools, refusesTools } from './refused-tools.ts'
import type { Model } from './roster.ts'
import { withoutSecrets } from './secrets.ts'
import { checkCallsParsed } from './unparsed-calls.ts'

const assumedWindow = 128_000

/** The cuts that may answer an objection, from the smallest. */
const remedies: Partial<Record<Objection, readonly Cut[]>> = {
  reasoning: ['reasoning'],
  image: ['new_images', 'images'],
  any_image: ['images'],
}

const toolWarnings = [
  ['simplified', 'schema_simplified', 'gets a simpler input schema for these tools'],
  ['set_aside', 'tool_set_aside', 'goes on without these tools, whose definitions it refuses'],
] as const

/** A request as it came, and where it goes. */
interface Order {
  readonly request: ModelRequest
  readonly model: Model
  readonly conversation: Conversation
  readonly refusedTools: RefusedTools
}

/** A request as it goes to an adapter. */
interface Attempt {
  readonly sent: ModelRequest
  /** The cuts that earlier attempts called for. */
  readonly cuts: readonly Cut[]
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
    let order: Order = { request, model, conversation, refusedTools: known }
    let attempt = attemptOf(order, [])
    for (;;) {
      request.signal.throwIfAborted()
      try {
        const reply = await adapter.stream(attempt.sent, settings)
        profile.replied()
        if (attempt.textOnly) profile.learn({ images: false })
        if (order.refusedTools !== known)
          profile.refusedTools = profile.refusedTools.and(order.refusedTools)
        await checkNotTrimmed(attempt.sent, attempt.characters, reply, model)
        this.#review(order, attempt, reply)
        checkCallsParsed(reply, request, settings)
        return priced(marked(reply, attempt.cuts, settings), profile.facts.price)
      } catch (error) {
        request.signal.throwIfAborted()
        const { objection, contextWindow }: ModelErrorDetails =
          error instanceof ModelError ? error : {}
        if (contextWindow) profile.learn({ contextWindow })
        if (objection === 'tool') {
          order = await withToolsMended(order, error)
          attempt = { ...attempt, ...attemptOf(order, attempt.cuts) }
        } else {
          const mended = objection && mendedAttempt(order, attempt, objection)
          if (!mended) throw withoutSecrets(error, settings)
          attempt = { ...mended, textOnly: attempt.textOnly || objection === 'any_image' }
        }
        request.onDelta({ type: 'reset' })
      }
    }
  }

  #review(
    { request, model, refusedTools }: Order,
    { sent, cuts, characters }: Attempt,
    { usage, origin }: Reply,
  ): void {
    if (this.#assumed?.has(model.settings.model))
      this.#warn(
        model,
        'context_window_assumed',
        `has an unknown context window, so ${assumedWindow} tokens are assumed. Set its contextWindow.`,
      )
    if (cuts.includes('reasoning'))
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

function attemptOf(order: Order, cuts: readonly Cut[]): Attempt {
  const { request, model, conversation, refusedTools } = order
  const all: readonly Cut[] = model.profile.facts.images === false ? [...cuts, 'images'] : cuts
  const { messages, characters } = conversation.next(request.messages, all, model.settings)
  const { tools } = refusedTools.fit(request.tools)
  const cut = { ...request, tools, messages, conversation: conversation.key }
  return { sent: { ...cut, maxOutputTokens: allowance(cut, model) }, cuts, characters }
}

/** The order with a remedy for the tools that a refusal is about. Throws if there is none. */
async function withToolsMended(order: Order, refusal: unknown): Promise<Order> {
  const { request, model } = order
  const failure = withoutSecrets(refusal, model.settings)
  const refusedTools = await order.refusedTools
    .after(request.tools, { words: messageOf(refusal), reason: failure.message }, tools =>
      refusesTools(model, request, tools),
    )
    .catch(error => {
      request.signal.throwIfAborted()
      throw withoutSecrets(error, model.settings)
    })
  if (!refusedTools) throw failure
  return { ...order, refusedTools }
}

/** An attempt without the cause of an objection, if the refused one had any. */
function mendedAttempt(
  order: Order,
  { sent: refused, cuts }: Attempt,
  objection: Objection,
): Attempt | undefined {
  if (objection === 'output_limit') {
    const next = attemptOf(order, cuts)
    return (next.sent.maxOutputTokens ?? 0) < (refused.maxOutputTokens ?? 0) ? next : undefined
  }
  return remedies[objection]
    ?.filter(cut => !cuts.includes(cut))
    .map(cut => attemptOf(order, [...cuts, cut]))
    .find(({ sent }) => sent.messages.some((message, at) => message !== refused.messages[at]))
}
