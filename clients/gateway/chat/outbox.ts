import { abortable } from 'taploop'
import type { Section } from '../markdown/sections.ts'
import { spansOf } from '../markdown/spans.ts'
import type { ChannelFailure, Outgoing } from '../types.ts'
import { backOff, pause } from '../waits.ts'
import { withhold } from './asks.ts'
import type { Chat } from './chat.ts'
import { tell } from './posts.ts'
import type { Post } from './state.ts'

/** Brings the platform's messages up to date with the posts, one call at a time. */
export async function deliver(chat: Chat): Promise<void> {
  const { runner, state, signal } = chat
  let failures = 0
  for (;;) {
    await chat.until(() => chat.unsent > 0)
    let post: Post | undefined
    try {
      const call = runner.limiter.run(state.address, async () => {
        // Chosen only now, so that a call carries all that came while it waited. A reply that is
        // streaming goes last, as it may never be up to date.
        const unsent = state.posts.filter(each => each.unsent)
        post = unsent.find(each => each.key !== state.turn.reply) ?? unsent[0]
        if (post && !signal.aborted) await advance(chat, post)
      })
      // A platform that hangs must not hold up a revocation or a shutdown.
      await abortable(call, signal)
      failures = 0
    } catch (error) {
      signal.throwIfAborted()
      const { permanent, retryMs } = (error ?? {}) as ChannelFailure
      runner.log('warning', 'send.failed', { user: chat.user, problem: runner.explain(error) })
      if (permanent && post) refused(chat, post)
      else if (retryMs === undefined) await pause(backOff(failures++), signal)
    }
    const kept = [
      state.turn.reply,
      state.turn.todos,
      state.status?.post,
      ...state.asks.flatMap(ask => ask.posts),
    ]
    state.posts = state.posts.filter(post => post.unsent || kept.includes(post.key))
    chat.changed()
    await chat.save()
  }
}

/**
 * Whether a `send` arrived cannot be known after a crash or a lost answer. So unless the platform
 * can tell, a message is sent empty, and gets its words by an edit, which is safe to repeat.
 */
async function advance(chat: Chat, post: Post): Promise<void> {
  const { channel } = chat.runner.entry
  const { address } = chat.state
  const { message, id, tried, replyTo, refusals = 0, sections = [] } = post
  // What the platform has refused goes as it was written.
  const whole = (): Outgoing => shown(message, refusals > 0 ? [] : sections)
  post.tried = true
  // The platform is never ahead of the disk.
  await chat.save()
  if (id === undefined) {
    const first = channel.idempotent ? whole() : { title: message.title, text: '…' }
    post.id = await channel.send(address, first, { key: `${post.key}-${refusals}`, replyTo })
    if (tried || !channel.idempotent) return
  } else await channel.edit(address, id, whole())
  if (post.message === message) post.unsent = false
}

/** A delta may end within a character, and a withdrawal may leave nothing. */
function shown(message: Outgoing, sections: readonly Section[]): Outgoing {
  if (!message.text.trim()) return { ...message, text: '…' }
  const text = message.text.toWellFormed()
  return { ...message, text, spans: spansOf({ text, sections }) }
}

/** The message, or the one that it answers, may have been deleted. So it gets one try as a new one. */
function refused(chat: Chat, post: Post): void {
  post.refusals = (post.refusals ?? 0) + 1
  if (post.refusals === 1) {
    Object.assign(post, { id: undefined, replyTo: undefined, tried: false })
    return
  }
  post.unsent = false
  if (post.refusals > 2 || post.notice) return
  const ask = chat.state.asks.find(({ posts }) => posts.includes(post.key))
  if (ask && !ask.hidden) withhold(chat, ask, 'The platform refused to show all of it')
  else tell(chat, 'The platform refused a message, so a part of the answer is missing.')
}
