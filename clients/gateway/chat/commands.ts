import type { SessionState } from 'taploop/server'
import type { Chat } from './chat.ts'
import { listOf, renew } from './feed.ts'
import { tell } from './posts.ts'
import type { Input } from './state.ts'

/** What a newcomer is told. */
export const help =
  'Write what you want done, with pictures or files if you like. /stop interrupts, /new starts a new conversation, /permissions shows what you have allowed, /web gives a login to the web interface, and /help lists the other commands.'

const scheduled =
  'This conversation has schedules, which would go on unseen. Remove them with /cron first, or use /clear, which forgets what was said and keeps them.'

/** Each may run a second time after a crash, and then does no harm. */
const commands: Readonly<Record<string, (chat: Chat) => Promise<void> | void>> = {
  '/start': chat => {
    const advice = chat.state.address.group && chat.runner.entry.channel.groupAdvice
    tell(chat, advice ? `${help}\n\n${advice}` : help)
  },

  async '/stop'(chat) {
    const { busy, id } = await open(chat)
    const isAsking = chat.state.asks.length > 0
    const wasRunning = busy || isAsking || (await listOf(chat, 'subagent.list')).length > 0
    await chat.request('interrupt', { sessionId: id })
    if (!wasRunning) tell(chat, 'Nothing is running.')
  },

  async '/new'(chat) {
    // A session that is broken must not keep the person from a new one.
    if (chat.state.opened) {
      const schedules = await chat.call('cron.list').catch(() => [])
      if (schedules.length > 0) return tell(chat, scheduled)
      await finish(chat).catch(error => chat.failed(error))
    }
    await chat.until(() => chat.state.inbox.every(({ stage }) => stage === 'new'))
    renew(chat, 'This is a new conversation.')
  },

  async '/web'(chat) {
    const { address } = chat.state
    if (address.group) return tell(chat, 'Ask for that in a private chat with the bot.')
    // The login needs the tenant, which a first message makes.
    await chat.asTenant(async () => {})
    const url = await chat.services.login(chat.user)
    if (!url) return tell(chat, 'This gateway has no web interface.')
    const note = 'Open it in your browser, and show it to nobody.'
    void chat.runner.sendOnce(address, { title: 'Your login', text: url, code: true, note })
  },
}

/** The name of the gateway's own command, if the input is one. */
export function commandIn({ text, forwarded, files }: Input): string | undefined {
  const name = text.trim().toLowerCase()
  return !forwarded && !files && Object.hasOwn(commands, name) ? name : undefined
}

/** Runs one of the gateway's own commands. */
export async function runCommand(chat: Chat, name: string): Promise<void> {
  await commands[name]?.(chat)
}

/** Makes or loads the session. It waits first to learn whether a known one has been deleted. */
export async function open(chat: Chat): Promise<SessionState> {
  const { state } = chat
  await chat.until(() => !state.opened || chat.followed === state.sessionId)
  const session = await chat.request<SessionState>('openSession', { id: state.sessionId })
  if (session.id === state.sessionId) state.opened = true
  chat.changed()
  return session
}

/** Ends the session's work, and shows the last of what it said. */
async function finish(chat: Chat): Promise<void> {
  const { id: sessionId } = await open(chat)
  await chat.request('interrupt', { sessionId })
  const { lastEvent } = await open(chat)
  await chat.request('closeSession', { sessionId })
  await chat.caughtUp(sessionId, lastEvent)
}
