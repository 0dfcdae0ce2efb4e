import { type ActionArgs, type Json, type JsonObject, messageOf } from 'taploop'
import type { QuestionAnswer } from 'taploop/plugins'
import type { RespondAction } from '../../common/actions.ts'
import {
  describeRequest,
  type Field,
  isAnswered,
  oneLine,
  responseFor,
  responseValue,
  typedAnswer,
} from '../../common/wording/index.ts'
import type { Incoming, Press } from '../types.ts'
import { buttonsOf, close, lastOf, showField } from './asks.ts'
import { howToType, needsTyping, requestCard } from './cards.ts'
import type { Chat } from './chat.ts'
import { find, revise, tell } from './posts.ts'
import type { Ask } from './state.ts'

/** The answer to a button that is of no more use. */
export const stale = 'This was answered already, or is no longer asked.'
const noted = 'Noted.'

/** Acts on a press by the chat's own person, and gives a few words for them. */
export async function press(chat: Chat, { id, data }: Press): Promise<string> {
  const { state } = chat
  const [token, shown, choice = ''] = data.split(':')
  const step = Number(shown)
  const ask = state.asks.find(each => each.token === token)
  if (!ask || chat.answering.has(ask.token) || !chat.isNew(`press ${id}`)) return stale
  const last = lastOf(chat, ask)
  const isOffered = last?.message.buttons?.some(button => button.data.endsWith(`:${choice}`))
  // An approval's earlier revision is the same call, and the engine knows what was shown with it.
  if (!isOffered || !(step === ask.step || (ask.type === 'approval' && step < ask.step)))
    return stale

  if (/^(redirect|revise|words)$/.test(choice)) {
    state.listening = ask.token
    return `Send it as your next message${state.address.group ? ' to the bot' : ''}.`
  }
  if (ask.type === 'approval')
    return respond(chat, ask, 'approval.respond', { ...responseFor(choice), revision: step })
  if (choice === 'askfirst')
    return respond(chat, ask, 'plan.respond', { decision: 'accept', mode: 'default' })
  if (ask.type === 'plan') return respond(chat, ask, 'plan.respond', { decision: choice })
  if (choice === 'decline') return respond(chat, ask, 'ui.respond', { value: null })

  const field = fieldOf(ask)
  if (!field || !ask.request) return stale
  if (choice === 'keep') return answerField(chat, ask, { text: field.initial })
  if (choice === 'done') {
    const answer = chosen(field, ask.ticked)
    return isAnswered(field, answer) ? answerField(chat, ask, answer) : 'Tick an option first.'
  }
  const index = Number(choice)
  if (!field.isMultiple) return answerField(chat, ask, chosen(field, [index]))
  const others = ask.ticked.filter(each => each !== index)
  ask.ticked = others.length < ask.ticked.length ? others : [...others, index]
  const { choices } = requestCard(ask.request, step, ask.ticked)
  revise(chat, last, { buttons: buttonsOf(ask, choices) })
  return noted
}

/**
 * The token of the ask that a message answers: the request that it replies to, the one whose button
 * asked for it, or else the latest that is on show and can only be answered by typing.
 */
export function answeredBy(chat: Chat, { repliesTo, forwarded }: Incoming): string | undefined {
  const { asks, inbox, listening } = chat.state
  const isTaken = ({ token }: Ask): boolean =>
    chat.answering.has(token) || inbox.some(({ answers }) => answers === token)
  const open = asks.filter(ask => fieldOf(ask) && !isTaken(ask) && !forwarded)
  const quoted = open.find(
    ask => repliesTo && ask.posts.some(key => find(chat, key)?.id === repliesTo),
  )
  const waiting = open.findLast(
    ask => needsTyping(fieldOf(ask) as Field) && !lastOf(chat, ask)?.unsent,
  )
  return quoted?.token ?? listening ?? waiting?.token
}

/** Answers with the person's own words. `false`: it took none, so they are an ordinary message. */
export async function answerInWords(chat: Chat, token: string, text: string): Promise<boolean> {
  const ask = chat.state.asks.find(each => each.token === token)
  if (!ask || chat.answering.has(token)) return false
  if (ask.type !== 'question') {
    const decision = ask.type === 'plan' ? 'revise' : 'redirect'
    return (await respond(chat, ask, `${ask.type}.respond`, { decision, feedback: text })) === noted
  }
  const field = fieldOf(ask)
  if (!field) return false
  const answer = field.takesText ? { ...chosen(field, ask.ticked), text } : typedAnswer(field, text)
  const outcome = answer
    ? await answerField(chat, ask, answer)
    : `"${oneLine(text, 80)}" is none of the options. ${howToType(field)}`
  // What was meant for a plugin does not go to the model instead.
  if (outcome !== noted) tell(chat, outcome)
  return true
}

/** The field that is on show, if it can be answered here. */
function fieldOf({ request, step, hidden }: Ask): Field | undefined {
  return request && !hidden ? describeRequest(request).fields[step] : undefined
}

function chosen({ options }: Field, indexes: readonly number[]): QuestionAnswer {
  const selected = options.filter((_, index) => indexes.includes(index)).map(({ label }) => label)
  return selected.length > 0 ? { selected } : {}
}

async function answerField(chat: Chat, ask: Ask, answer: QuestionAnswer): Promise<string> {
  const { request, step, answers } = ask
  if (!request) return stale
  answers[step] = answer
  if (chat.state.listening === ask.token) chat.state.listening = undefined
  if (step + 1 === describeRequest(request).fields.length)
    return respond(chat, ask, 'ui.respond', { value: responseValue(request, answers) as Json })
  revise(chat, lastOf(chat, ask), { note: 'Answered.', buttons: [] })
  showField(chat, Object.assign(ask, { step: step + 1, ticked: [] }))
  return noted
}

/** The buttons go with the session's own word that the request has ended. */
async function respond(
  chat: Chat,
  ask: Ask,
  action: RespondAction,
  args: JsonObject,
): Promise<string> {
  chat.answering.add(ask.token)
  try {
    // A button's choice is text from the platform, which the action checks.
    await chat.call(action, { id: ask.id, ...args } as ActionArgs<RespondAction>)
    return noted
  } catch (error) {
    chat.answering.delete(ask.token)
    if (!(error as { code?: string }).code?.startsWith?.('unknown_'))
      return oneLine(messageOf(error), 190)
    close(chat, ask)
    return stale
  }
}
