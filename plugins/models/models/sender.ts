import { type ActiveAgent, type Agent, type ModelRequest, messageOf, type Reply } from 'taploop'
import { inputTokens } from 'taploop/kit'
import { ModelError, type ModelErrorDetails, type Objection } from 'taploop/kit/models'
import { Conversation, stepsOf } from './conversation.ts'
import { type Drop, lostImage, marked } from './dropped-content.ts'
import { allowance, checkNotTrimmed, looksTrimmed, priced } from './measures.ts'
import { type RefusedTools, refusesTools } from './refused-tools.ts'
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

/** Told of only once the model answers, so that a wrong key or URL gets one line, and not two. */
const assumed = (): Set<string> => new Set()
const warned = (): Set<string> => new Set()

/** A model's window or, if nobody knows it, the usual one. */
export async function windowOf(
  model: Model | undefined,
  signal: AbortSignal,
  main: Agent,
): Promise<number> {
  await model?.profile.discover('contextWindow', signal)
  const known = model?.profile.facts.contextWindow
  if (!known && model?.profile.settled && !signal.aborted)
    main.state(assumed).add(model.settings.model)
  return known ?? assumedWindow
}

/** Asks again only without something that the server objected to, so it comes to an end. */
export async function send(
  request: ModelRequest,
  model: Model,
  asker: ActiveAgent,
): Promise<Reply> {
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
      review(routed, attempt, reply, asker.main)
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
        if (!repaired) throw withoutSecrets(error, settings, request)
        attempt = { ...repaired, textOnly: attempt.textOnly || objection === 'any_image' }
      }
      request.onDelta({ type: 'reset' })
    }
  }
}

/** Says what it took to get a reply, once per session, model and cause. */
function review(routed: RoutedRequest, attempt: Attempt, reply: Reply, main: Agent): void {
  const { request, model, refusedTools } = routed
  const { sent, drops, characters } = attempt
  const { model: id, effort } = model.settings
  const warn = (code: string, text: string, cause = ''): void => {
    const key = `${code} ${id} ${cause}`
    if (main.state(warned).has(key)) return
    main.state(warned).add(key)
    main.emit({ type: 'diagnostic', level: 'warning', code, message: `"${id}" ${text}` })
  }

  if (main.state(assumed).has(id))
    warn(
      'context_window_assumed',
      `has an unknown context window, so ${assumedWindow} tokens are assumed. Set its contextWindow (--context-window for the taploop command).`,
    )
  if (drops.includes('reasoning'))
    warn('reasoning_dropped', 'refused its earlier reasoning, and goes on without it.')
  if (sent.messages !== request.messages && sent.messages.some(lostImage))
    warn(
      'image_dropped',
      'cannot take an image in this conversation, and reads a note in its place.',
    )
  const { changes } = refusedTools.fit(request.tools)
  for (const [type, code, outcome] of toolWarnings) {
    const changed = changes.filter(change => change.type === type)
    const names = changed.map(({ name }) => name).join(', ')
    if (names) warn(code, `${outcome}: ${names}. ${changed[0]?.reason}`, names)
  }
  if (reply.origin?.effortRefused)
    warn('effort_refused', `refused the effort "${effort}", and runs at its own default.`)
  if (reply.origin?.reasoningOff)
    warn(
      'reasoning_off',
      'runs without reasoning. It takes tools with reasoning only through the Responses API, which this server does not offer.',
    )
  if (reply.usage && looksTrimmed(sent, characters, reply.usage))
    warn(
      'prompt_trimmed',
      `counted only ${inputTokens(reply.usage)} tokens of a far longer prompt, so its server may be dropping the rest. ` +
        "Raise the server's context size (OLLAMA_CONTEXT_LENGTH for Ollama), or set contextWindow to it.",
    )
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
  const failure = withoutSecrets(refusal, model.settings, request)
  const refusedTools = await routed.refusedTools
    .after(request.tools, { words: messageOf(refusal), reason: failure.message }, tools =>
      refusesTools(model, request, tools),
    )
    .catch(error => {
      request.signal.throwIfAborted()
      throw withoutSecrets(error, model.settings, request)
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
