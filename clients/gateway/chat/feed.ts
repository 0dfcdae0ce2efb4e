import type { SessionEvent } from 'taploop'
import type { SessionState } from 'taploop/server'
import { callList, type ItemOf, type ListAction } from '../../common/actions.ts'
import { expireAll } from './asks.ts'
import type { Chat } from './chat.ts'
import { apply } from './events.ts'
import { tell } from './posts.ts'
import { newSession } from './state.ts'
import { endStatus, setStatus } from './status.ts'

/** With this many messages unsent, further events wait in the server's journal. */
const maxUnsent = 50

const requests = [
  ['approval.list', 'approval.requested'],
  ['ui.list', 'ui.requested'],
  ['plan.list', 'plan.proposed'],
] as const

/** Takes in every event of the chat's session, whoever started its turn. */
export async function follow(chat: Chat): Promise<void> {
  const { state } = chat
  for (;;) {
    await chat.until(() => state.opened)
    const { sessionId } = state
    const stream = new AbortController()
    const end = (): void => stream.abort()
    chat.until(() => stream.signal.aborted || state.sessionId !== sessionId).then(end, end)
    try {
      await chat.asTenant(async (api, caller) => {
        for await (const events of api.events(
          caller,
          { sessionId, after: state.cursor },
          stream.signal,
        )) {
          if (state.sessionId !== sessionId) return
          for (const event of events) {
            apply(chat, event)
            state.cursor = event.seq
          }
          chat.followed = sessionId
          chat.changed()
          await chat.until(() => chat.unsent < maxUnsent)
        }
      })
    } catch (error) {
      const { code } = error as { code?: string }
      if (state.sessionId !== sessionId) continue
      if (code === 'events_expired') await skipAhead(chat)
      else if (code === 'unknown_session')
        renew(chat, 'This conversation was deleted. Your next message starts a new one.')
      else throw error
    } finally {
      end()
      chat.followed = sessionId
      chat.changed()
    }
  }
}

/** Leaves the session for a new one. */
export function renew(chat: Chat, notice: string): void {
  expireAll(chat)
  endStatus(chat)
  Object.assign(chat.state, newSession(chat.runner.name))
  tell(chat, notice)
}

/** Goes on from the present, with whatever waits for an answer. */
async function skipAhead(chat: Chat): Promise<void> {
  const { state } = chat
  const { lastEvent } = await chat.request<SessionState>('openSession', { id: state.sessionId })
  const waiting: SessionEvent[] = []
  for (const [action, type] of requests) {
    const list = await listOf(chat, action)
    waiting.push(...list.map(request => ({ ...request, type }) as SessionEvent))
  }
  setStatus(chat, await listOf(chat, 'ui.statuses'))
  expireAll(chat)
  Object.assign(state, { cursor: lastEvent, turn: {}, queued: [] })
  // Its receipt may be among what was skipped, and it must not run twice.
  for (const input of state.inbox) if (input.stage === 'handed') input.stage = 'received'
  tell(chat, 'This chat fell too far behind, and some output was skipped.')
  for (const event of waiting) apply(chat, event)
}

/** What an action lists, or nothing if its plugin is off. */
export function listOf<Name extends ListAction>(
  chat: Chat,
  action: Name,
): Promise<readonly ItemOf<Name>[]> {
  return callList(chat, action).catch(error => {
    // Under the server's cap, the action of a plugin that is off counts as denied.
    if (!/^(unknown_action|access_denied)$/.test(error.code)) throw error
    return []
  })
}
