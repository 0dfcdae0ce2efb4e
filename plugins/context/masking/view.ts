import { type Agent, type Entry, type Message, noUsage } from 'taploop'
import { imagesIn, type MaskingPass, messagesTokens } from 'taploop/kit'
import { Mask } from './mask.ts'
import { passesIn, records } from './state.ts'

/** What is sent of one agent's history, from one pass or splice to the next. */
export class View {
  readonly changes: readonly Entry[]
  readonly latest: MaskingPass | undefined
  /** The tokens that are left out, and that the history still holds. */
  readonly held: number
  /** The same for images, in bytes of base64, which their tokens say little about. */
  readonly heldImageBytes: number = 0
  /** The last results that each of the last two passes changed. Nothing before them changes again. */
  readonly ends: readonly Message[]
  /** The index of the first message that a later pass may change. */
  readonly start: number
  /** The size of what is sent of the messages before that. */
  readonly unchangedTokens: number
  readonly #mask: Mask | undefined
  /** Each message is masked once, so that adapters know it again by its identity. */
  readonly #masked = new WeakMap<Message, Message>()

  constructor(changes: readonly Entry[], history: readonly Message[], earlier?: View) {
    const { all, latest, held } = passesIn(changes)
    this.changes = changes
    this.latest = latest
    this.held = held
    const isNextPass = latest === changes.at(-1) && earlier?.changes.length === changes.length - 1
    const known = isNextPass && earlier ? earlier.#mask : undefined
    if (all.length > 0) this.#mask = known?.add(all.slice(-1)) ?? new Mask().add(all)
    const ends = all.slice(-2).map(pass => endOf(pass, history))
    this.ends = this.of(ends.flatMap(at => history[at] ?? []))
    this.start = Math.max(-1, ...ends) + 1
    this.unchangedTokens = messagesTokens(this.of(history.slice(0, this.start)))
    if (!latest) return
    this.#recount(history.slice(0, latest.length), latest.after)
    const from = known && earlier ? earlier : { start: 0, heldImageBytes: 0 }
    const passed = history.slice(from.start, this.start)
    this.heldImageBytes = from.heldImageBytes + imageBytes(passed) - imageBytes(this.of(passed))
  }

  of(messages: readonly Message[]): readonly Message[] {
    const mask = this.#mask
    if (!mask) return messages
    return messages.map(message => {
      const known = this.#masked.get(message)
      if (known) return known
      const masked = mask.apply(message)
      if (Object.isFrozen(message)) this.#masked.set(message, masked)
      return masked
    })
  }

  /** The usage of the last reply before a pass is read as the prompt's size, which is less now. */
  #recount(history: readonly Message[], tokens: number): void {
    const at = history.findLastIndex(({ role }) => role === 'assistant')
    const reply = history[at]
    if (reply?.role !== 'assistant') return
    const inputTokens = Math.max(1, tokens - messagesTokens(history.slice(at + 1)))
    this.#masked.set(reply, Object.freeze({ ...reply, usage: { ...noUsage, inputTokens } }))
  }
}

function endOf(pass: MaskingPass, history: readonly Message[]): number {
  const mask = new Mask().add([pass])
  return history.findLastIndex(
    message => message.role === 'tool' && message.results.some(({ callId }) => mask.covers(callId)),
  )
}

function imageBytes(messages: readonly Message[]): number {
  return imagesIn(messages).reduce((sum, { data }) => sum + data.length, 0)
}

interface Own {
  view?: View
  /** Its last request lacked `Recall`, so it gets everything. */
  cannotRecall?: boolean
}

/** What masking keeps for one agent, beside the log. */
export const own = (): Own => ({})

/** The agent's view as of now. */
export function viewOf(agent: Agent): View {
  const [state, { changes }] = [agent.state(own), records.of(agent)]
  if (state.view?.changes !== changes) state.view = new View(changes, agent.messages, state.view)
  return state.view
}

/** For `sentMessages`. */
export function maskedHistory(agent: Agent): readonly Message[] {
  const isWhole = records.of(agent).changes.length === 0 || agent.state(own).cannotRecall
  return isWhole ? agent.messages : viewOf(agent).of(agent.messages)
}
