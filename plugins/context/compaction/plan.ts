import { isDeepStrictEqual } from 'node:util'
import { callsOf, type Message } from 'taploop'
import { messagesTokens, messageTokens } from 'taploop/kit'
import { gapNote, isOwn, isSummary, isUsers, summaryNote } from './messages.ts'
import type { Room } from './room.ts'
import { shrunk } from './shrink.ts'

/** A history in two parts. The user's words can be in both. */
export interface Plan {
  /** What lies before the cut. Empty if all of that is kept. */
  readonly older: readonly Message[]
  /** The user's words from before the cut, then everything after it. */
  readonly kept: readonly Message[]
  /** One of the user's own messages had to be shortened. */
  readonly cutsUser: boolean
}

/** What a plan is made from. */
export interface PlanInput {
  readonly messages: readonly Message[]
  /** The user's words that the turn answers. */
  readonly request: Message | undefined
  readonly room: Room
}

/** Leaves room for a summary of all before the request, and of the turn itself if that is long. */
export function summaryPlan(terms: PlanInput, keepsRounds: boolean): Plan {
  const { summary, total } = terms.room
  return split(terms, {
    reserved: summary,
    rounds: keepsRounds ? total / 2 : 0,
    pastRequest: false,
  })
}

/** Keeps as much as fits, from a reply on, behind the last summary or `soFar`. Needs no model. */
export function truncationPlan(terms: PlanInput, soFar?: string): Plan {
  const { messages, room } = terms
  const summary = shrunk(
    soFar ? [summaryNote(soFar)] : messages.filter(isSummary),
    room.summary * 1.5,
  )
  const head = [...summary, gapNote]
  const shape = { reserved: messagesTokens(head), rounds: room.total, pastRequest: true }
  const plan = split(terms, shape)
  const hasGap = plan.older.length > 0 || messages.some(own => isDeepStrictEqual(own, gapNote))
  return { ...plan, kept: [...(hasGap ? head : summary), ...plan.kept] }
}

interface Shape {
  /** For what will stand before the kept messages. */
  readonly reserved: number
  /** The most for whole rounds before the newest. */
  readonly rounds: number
  /** Whether rounds from before the request may stay. */
  readonly pastRequest: boolean
}

/** Room goes to the request, then to steering, the newest round, and the rounds before it. */
function split({ messages, request, room }: PlanInput, shape: Shape): Plan {
  const requestAt = indexOfRequest(messages, request)
  const lastReply = messages.findLastIndex(({ role }) => role === 'assistant')
  let cut = Math.max(requestAt + 1, lastReply)
  const pinned = pins(messages.slice(0, cut), requestAt, room)
  const spare = room.request - messagesTokens([...pinned.values()])
  for (const [at, message] of unseen(messages, cut, spare, room)) pinned.set(at, message)
  const taken = shape.reserved + messagesTokens([...pinned.values()])

  const whole = messages.slice(cut).filter(message => !isOwn(message) && !isUsers(message))
  const allowed = Math.max(room.total - taken, room.total / 4)
  const fits = (some: readonly Message[]): boolean =>
    messagesTokens(some) <= Math.max(room.stretched - taken, allowed)
  let newest = fits(whole) ? whole : shrunk(whole, allowed)
  if (!fits(newest)) {
    // A batch of so many calls that their bare bones do not fit goes as a whole.
    newest = []
    cut = messages.length
  }

  const shortened = new Map(whole.map((message, at) => [message, newest[at]]))
  let left = Math.min(shape.rounds, room.total - taken - messagesTokens(newest))
  const earliest = shape.pastRequest ? 0 : Math.max(0, requestAt)
  for (let at = cut - 1; at >= earliest; at--) {
    const message = messages[at] as Message
    if (!pinned.has(at) && !isOwn(message)) left -= messageTokens(message)
    if (left < 0) break
    if (message.role === 'assistant' || at === requestAt || at === 0) cut = at
  }

  const stays = (message: Message, at: number): Message | Message[] =>
    pinned.get(at) ?? (at >= cut && !isOwn(message) ? (shortened.get(message) ?? message) : [])
  const kept = messages.flatMap(stays)
  const older = messages.slice(0, cut)
  const known = new Set(messages)
  return {
    older: older.every((message, at) => pinned.has(at) || isOwn(message)) ? [] : older,
    kept,
    cutsUser: kept.some(message => isUsers(message) && !known.has(message)),
  }
}

/** A splice copies messages, so the request is found by value. A sub-agent's is its first input. */
function indexOfRequest(messages: readonly Message[], request: Message | undefined): number {
  const candidates = [
    messages.findLastIndex(message => isUsers(message) && isDeepStrictEqual(message, request)),
    messages.findLastIndex(isUsers),
    messages.findIndex(message => message.role === 'user' && !isOwn(message)),
  ]
  return candidates.find(index => index >= 0) ?? -1
}

/** By index: the request, and as many of the user's other unanswered messages as fit, newest first. */
function pins(messages: readonly Message[], requestAt: number, room: Room): Map<number, Message> {
  const pinned = new Map<number, Message>()
  const request = messages[requestAt]
  if (!request) return pinned
  const tooLong = messageTokens(request) > room.request
  const [kept = request] = tooLong ? shrunk([request], room.total / 2) : []
  pinned.set(requestAt, kept)

  let left = Math.max((room.total * 2) / 3 - messageTokens(kept), room.total / 8)
  for (let at = messages.length - 1; at >= 0; at--) {
    const message = messages[at] as Message
    if (at < requestAt && isAnswer(message)) break
    if (at === requestAt || !isUsers(message) || messageTokens(message) > left) continue
    pinned.set(at, message)
    left -= messageTokens(message)
  }
  return pinned
}

/** By index: the steering after the last reply. Like the request, it is whole unless it cannot fit. */
function unseen(
  messages: readonly Message[],
  from: number,
  spare: number,
  room: Room,
): [number, Message][] {
  const found = [...messages.entries()].filter(([at, message]) => at >= from && isUsers(message))
  const whole = found.map(([, message]) => message)
  const kept = messagesTokens(whole) > spare ? shrunk(whole, room.total / 2) : whole
  return found.map(([at], index) => [at, kept[index] as Message])
}

function isAnswer(message: Message): boolean {
  const finished = message.role === 'assistant' && message.stop === 'end'
  return finished && callsOf(message).length === 0
}
