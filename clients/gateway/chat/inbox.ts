import { type Message, TaploopError, textOf } from 'taploop'
import type { SendResult } from 'taploop/server'
import { escapeControls } from '../../common/wording/index.ts'
import { sha256 } from '../checks.ts'
import { split } from '../text.ts'
import type { Incoming } from '../types.ts'
import { answeredBy, answerInWords } from './answers.ts'
import type { Chat } from './chat.ts'
import { commandIn, open, runCommand } from './commands.ts'
import { nameOf, saveFiles } from './files.ts'
import { roomIn, tell } from './posts.ts'
import { type Input, messageFor } from './state.ts'

const maxWaiting = 100

/** Takes a message in, once. */
export function accept(chat: Chat, message: Incoming): void {
  const { id, text = '', forwarded, album } = message
  const { state } = chat
  if (!chat.isNew(id)) return
  if (state.address.group || state.address.thread) state.replyTo = id
  const files =
    message.files?.length && chat.runner.entry.channel.download ? message.files : undefined
  const input: Input = { id, text, forwarded, files, album, attempt: 0, stage: 'new' }
  const command = commandIn(input)
  const isUrgent = command === '/stop' && !state.inbox.at(-1)?.text.startsWith(command)
  const begun = state.inbox.find(each => album && each.album === album && each.stage === 'new')
  if (!text.trim() && !files)
    tell(chat, 'That kind of message is not read, so nothing was done with it.')
  else if (begun) {
    begun.text = [begun.text, text].filter(Boolean).join('\n')
    begun.files = [...(begun.files ?? []), ...(files ?? [])]
  } else if (state.inbox.length >= maxWaiting && !isUrgent)
    notRun(chat, input, `${maxWaiting} messages are waiting already.`)
  else {
    if (command === '/stop') for (const earlier of state.inbox) earlier.stopped = true
    if (!command && !files)
      [input.answers, state.listening] = [answeredBy(chat, message), undefined]
    state.inbox.push(input)
    chat.changed()
  }
}

/**
 * Hands messages to the session in order, each as soon as the one before has its receipt. So a burst
 * merges in the session's queue, and a crash leaves at most one message in doubt.
 */
export async function handOver(chat: Chat): Promise<void> {
  const { state } = chat
  const sending = new Set<Input>()
  const inherited = new Set(state.inbox.filter(({ stage }) => stage !== 'new'))
  const track = (input: Input, work: Promise<void>): Promise<void> => {
    sending.add(input)
    return work
      .catch(error => failed(chat, input, error))
      .finally(() => {
        sending.delete(input)
        inherited.delete(input)
        chat.changed()
      })
  }
  const isNext = (input: Input): boolean => {
    const inDoubt = [...sending].some(({ stage }) => stage !== 'received')
    const mustStop = state.inbox.some(each => commandIn(each) === '/stop')
    // A plugin may ask about the very input that has no receipt yet.
    const isWaiting = !sending.has(input) && input.stage !== 'returned'
    return isWaiting && (!inDoubt || mustStop || input.answers !== undefined)
  }

  if (inherited.size + state.queued.length > 0) {
    await recover(chat, input => track(input, send(chat, input, true))).catch(error =>
      chat.failed(error),
    )
  }
  for (;;) {
    const input = await chat.until(() => state.inbox.find(isNext))
    const command = commandIn(input)
    const { answers, text } = input
    if (command)
      await track(
        input,
        runCommand(chat, command).then(() => remove(chat, input)),
      )
    else if (answers) {
      if (await answerInWords(chat, answers, text)) remove(chat, input)
      input.answers = undefined
    } else if (input.stopped && input.stage === 'new') handBack(chat, input)
    else void track(input, send(chat, input, inherited.has(input)))
  }
}

/** Learns what became of the input that the session had, and lets its queue go on. */
async function recover(chat: Chat, settle: (input: Input) => Promise<void>): Promise<void> {
  const { id, busy, lastEvent } = await open(chat)
  await chat.caughtUp(id, lastEvent)
  if (busy) return
  for (const input of chat.state.inbox) if (input.stage === 'received') await settle(input)
  if (chat.state.queued.length > 0) await chat.call('queue.resume')
}

/** The server runs a `requestId` once, so sending again only fetches the result. */
async function send(chat: Chat, input: Input, isInherited: boolean): Promise<void> {
  const { state } = chat
  const { id: sessionId } = await open(chat)
  if (input.stage === 'new') {
    if (input.files && !input.paths) await saveFiles(chat, input)
    if (input.stopped) return handBack(chat, input)
    input.stage = 'handed'
    await chat.save()
    if (input.stopped) return handBack(chat, input)
  }
  const result = await chat.request<SendResult>('send', {
    sessionId,
    requestId: `${sha256(input.id)} ${input.attempt}`,
    input: messageFor(input).content.map(part => ({ ...part })),
  })
  await chat.caughtUp(sessionId, result.lastEvent)
  const { returned, error } = result
  const isInDoubt = error?.code === 'turn_lost' && input.stage !== 'received'
  const neverRan = returned || (isInDoubt && !(await isInHistory(chat, input)))
  if (neverRan && isInherited && !input.stopped) {
    Object.assign(input, { attempt: input.attempt + 1, stage: 'new' })
    return
  }
  const untold = error?.message === state.turn.error ? undefined : error?.message
  if (neverRan) {
    // A server that drains opens nothing. Then this waits, and the next start inherits the input.
    await open(chat)
    handBack(chat, input, untold)
  } else if (untold && input.stage !== 'received') notRun(chat, input, untold)
  else remove(chat, input)
}

/** A crash can fall between the session's storing a message and the journal's storing its receipt. */
async function isInHistory(chat: Chat, input: Input): Promise<boolean> {
  const text = textOf(messageFor(input))
  const { sessionId, delivered } = chat.state
  const { messages } = await chat.request<{ messages: Message[] }>('getSession', { sessionId })
  const last = messages.findLast(message => message.role === 'user' && message.inputIds)
  return last?.role === 'user' && last.inputIds?.at(-1) !== delivered && textOf(last).endsWith(text)
}

function failed(chat: Chat, input: Input, error: unknown): void {
  if (chat.signal.aborted) return
  // Only the server's own answers are fit to show. The rest may name its folders.
  const isFit = error instanceof TaploopError && !/^(invalid_root|tenant_|state_)/.test(error.code)
  if (!isFit)
    chat.runner.log('error', 'input.failed', {
      user: chat.user,
      problem: chat.runner.explain(error),
    })
  const why = isFit
    ? error.message
    : 'The gateway failed. The operator can find the cause in its log.'
  if (input.stage !== 'received') notRun(chat, input, why)
  else remove(chat, input)
}

/** The session's answers come in any order, and the person is to read theirs as they wrote them. */
function handBack(chat: Chat, input: Input, why?: string): void {
  Object.assign(input, { stage: 'returned', why })
  remove(chat)
}

/** Quotes all of it, so that it can be sent again. */
function notRun(chat: Chat, input: Input, why = ''): void {
  const { text, files = [] } = input
  const what = [...(text ? [`"${text}"`] : []), ...files.map(nameOf)].join(', ')
  const whole = escapeControls(`Not run: ${what}. ${why}`).trim()
  for (const part of split(whole, roomIn(chat))) tell(chat, part)
  remove(chat, input)
}

function remove(chat: Chat, input?: Input): void {
  chat.state.inbox = chat.state.inbox.filter(each => each !== input)
  const [first] = chat.state.inbox
  if (first?.stage === 'returned') notRun(chat, first, first.why)
  chat.changed()
  if (!chat.signal.aborted) chat.save().catch(error => chat.failed(error))
}
