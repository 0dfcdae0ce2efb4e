import type { SessionEvent } from 'taploop'
import type { UiRequest } from 'taploop/plugins'
import { decisionLabels, no, oneLine, yes } from '../../common/wording/index.ts'
import { splitSections } from '../markdown/sections.ts'
import type { Button } from '../types.ts'
import { approvalCard, type Card, planCard, requestCard } from './cards.ts'
import type { Chat } from './chat.ts'
import { find, post, revise, roomIn } from './posts.ts'
import { type Ask, type Post, randomName } from './state.ts'

/** Nobody reads more messages than this before saying yes. */
const maxParts = 5
const expired = 'This is no longer asked.'
const outcomes: Readonly<Record<string, string>> = {
  once: 'Allowed once.',
  always: 'Allowed, also from now on.',
  reject: 'Refused.',
  redirect: 'Refused, with directions.',
  settled: 'Settled by a rule or a mode.',
  accept: 'Accepted.',
  revise: 'Sent back for changes.',
  answered: 'Answered.',
  dismissed: 'Skipped.',
}
/** What can be said to something unseen. */
const refusals = {
  approval: [
    ['reject', decisionLabels.reject.answer],
    ['redirect', decisionLabels.redirect.answer],
  ],
  plan: [['reject', 'Reject']],
  question: [['decline', 'Skip']],
} as const

/** Shows, updates and closes what waits for the person, from any agent. */
export function applyToAsks(chat: Chat, event: SessionEvent): void {
  const { asks } = chat.state
  const known = asks.find(({ id }) => 'id' in event && id === event.id)
  const open = (type: Ask['type'], id: string, request?: UiRequest): Ask => {
    const fields = { agentId: event.agentId, token: randomName(), step: 0, request }
    const ask = { type, id, ...fields, posts: [], answers: [], ticked: [] }
    asks.push(ask)
    return ask
  }

  if (event.type === 'turn.ended') {
    // A request may outlast the turn, and has an event of its own for every end.
    for (const ask of asks) if (ask.agentId === event.agentId && !ask.request) close(chat, ask)
  } else if (known) {
    if (event.type === 'approval.updated' && !known.hidden) {
      const { note, choices } = approvalCard(event)
      known.step = event.revision
      revise(chat, lastOf(chat, known), { note, buttons: buttonsOf(known, choices) })
    }
    if (event.type === 'approval.resolved' || event.type === 'plan.resolved')
      close(chat, known, outcomes[event.decision])
    if (event.type === 'ui.resolved') close(chat, known, outcomeOf(known, event))
  } else if (event.type === 'approval.requested') {
    const ask = Object.assign(open('approval', event.id), { step: event.revision })
    showWhole(chat, ask, approvalCard(event))
  } else if (event.type === 'ui.requested') {
    showField(chat, open('question', event.id, event))
  } else if (event.type === 'plan.proposed') show(chat, open('plan', event.id), planCard(event))
}

/** Shows the field of a request that is next. */
export function showField(chat: Chat, ask: Ask): void {
  if (!ask.request) return
  const card = requestCard(ask.request, ask.step, ask.ticked)
  if (ask.request.kind === 'questions') show(chat, ask, card)
  else showWhole(chat, ask, card)
}

function showWhole(chat: Chat, ask: Ask, card: Card): void {
  if (card.text.length <= maxParts * roomIn(chat)) show(chat, ask, card)
  else withhold(chat, ask, `It has ${card.text.length} characters, too many to show here`, card)
}

/** A text is not repeated, since it may have been given where the group does not see it. */
function outcomeOf(
  { request }: Ask,
  end: SessionEvent & { type: 'ui.resolved' },
): string | undefined {
  if (end.outcome !== 'answered') return outcomes[end.outcome]
  if (request?.kind === 'confirm') return `Answered: ${end.value ? yes : no}`
  if (request?.kind !== 'select') return outcomes.answered
  return oneLine(`Answered: ${[end.value].flat().join(', ') || 'none of them'}`, 300)
}

/** Says that something cannot be shown whole, and leaves only ways to refuse it. */
export function withhold(chat: Chat, ask: Ask, why: string, card?: Card): void {
  const last = lastOf(chat, ask)
  if (!last?.refusals) revise(chat, last, { buttons: [] })
  ask.hidden = true
  const text = `${why}, so it cannot be accepted in this chat.`
  show(chat, ask, { title: card?.title, text, choices: refusals[ask.type] })
}

/** Takes an ask's buttons away, and says what became of it. */
export function close(chat: Chat, ask: Ask, outcome = expired): void {
  const { state } = chat
  if (!state.asks.includes(ask)) return
  state.asks = state.asks.filter(each => each !== ask)
  if (state.listening === ask.token) state.listening = undefined
  chat.answering.delete(ask.token)
  revise(chat, lastOf(chat, ask), { note: outcome, buttons: [] })
}

/** For a session that is left, or whose events were skipped. */
export function expireAll(chat: Chat): void {
  for (const ask of chat.state.asks) close(chat, ask)
}

/** The post that has the buttons. */
export function lastOf(chat: Chat, ask: Ask): Post | undefined {
  return find(chat, ask.posts.at(-1))
}

/** A button names the step, so that a press counts only for what was on show. */
export function buttonsOf({ token, step }: Ask, choices: Card['choices']): Button[] {
  return choices.map(([choice, label]) => ({ label, data: `${token}:${step}:${choice}` }))
}

/** The buttons come with the last part, and so only once all the others have gone out. */
function show(chat: Chat, ask: Ask, card: Card): void {
  const { title, code, markdown = false, note, choices } = card
  const whole = { text: card.text, sections: [{ start: 0, markdown }] }
  const parts = splitSections(whole, roomIn(chat))
  ask.posts = parts.map(({ text, sections }, index) => {
    const count = parts.length > 1 ? ` (${index + 1} of ${parts.length})` : ''
    const end = index === parts.length - 1 && { note, buttons: buttonsOf(ask, choices) }
    return post(chat, { title: title && title + count, text, code, ...end }, { sections }).key
  })
  if (ask.agentId === 'main') chat.state.turn.reply = undefined
}
