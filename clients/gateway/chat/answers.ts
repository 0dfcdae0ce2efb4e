import { type JsonObject, messageOf } from 'taploop'
import { oneLine } from '../../common/wording/index.ts'
import type { Press } from '../types.ts'
import { buttonsOf, close, lastOf, showQuestion } from './asks.ts'
import { questionCard } from './cards.ts'
import type { Chat } from './chat.ts'
import { revise } from './posts.ts'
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
    return respond(chat, ask, 'approval.respond', { decision: choice, revision: step })
  if (ask.type === 'plan') return respond(chat, ask, 'plan.respond', { decision: choice })
  if (choice === 'decline') return respond(chat, ask, 'question.decline', {})

  const question = ask.questions?.[step]
  if (!question) return stale
  if (choice === 'done')
    return ask.ticked.length > 0 ? answerQuestion(chat, ask) : 'Tick an option first.'
  const index = Number(choice)
  if (!question.multiSelect) return answerQuestion(chat, Object.assign(ask, { ticked: [index] }))
  const others = ask.ticked.filter(each => each !== index)
  ask.ticked = others.length < ask.ticked.length ? others : [...others, index]
  revise(chat, last, { buttons: buttonsOf(ask, questionCard(question, ask.ticked).choices) })
  return noted
}

/** Answers with the person's own words. `false`: it took none, so they are an ordinary message. */
export async function answerInWords(chat: Chat, token: string, text: string): Promise<boolean> {
  const ask = chat.state.asks.find(each => each.token === token)
  if (!ask || chat.answering.has(token)) return false
  if (ask.type === 'question') return (await answerQuestion(chat, ask, text)) === noted
  const decision = ask.type === 'plan' ? 'revise' : 'redirect'
  return (await respond(chat, ask, `${ask.type}.respond`, { decision, feedback: text })) === noted
}

async function answerQuestion(chat: Chat, ask: Ask, text?: string): Promise<string> {
  const { questions = [], step, ticked } = ask
  const selected = (questions[step]?.options ?? [])
    .filter((_, index) => ticked.includes(index))
    .map(({ label }) => label)
  ask.answers[step] = { ...(selected.length > 0 && { selected }), ...(text && { text }) }
  chat.state.listening = undefined
  if (step + 1 === questions.length)
    return respond(chat, ask, 'question.answer', { answers: ask.answers as JsonObject[] })
  revise(chat, lastOf(chat, ask), { note: 'Answered.', buttons: [] })
  showQuestion(chat, Object.assign(ask, { step: step + 1, ticked: [] }))
  return noted
}

/** The buttons go with the session's own word that the request has ended. */
async function respond(chat: Chat, ask: Ask, action: string, args: JsonObject): Promise<string> {
  chat.answering.add(ask.token)
  try {
    await chat.call(action, { id: ask.id, ...args })
    return noted
  } catch (error) {
    chat.answering.delete(ask.token)
    if (!(error as { code?: string }).code?.startsWith?.('unknown_'))
      return oneLine(messageOf(error), 190)
    close(chat, ask)
    return stale
  }
}
