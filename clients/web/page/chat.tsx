import type { VNode } from 'preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import { connect } from 'taploop/client'
import type { Unsent } from '../../common/conversation/index.ts'
import {
  type ConversationOptions,
  mountConversation,
  type ViewSession,
} from '../../common/view/index.ts'
import { Problem } from './parts.tsx'
import { ask } from './server.tsx'

const retryMs = 2000
const transient = /^(unreachable|connection_\w+|draining|unavailable|rate_limited|unauthenticated)$/

/** The images of each conversation's draft. The browser's storage has no room for them. */
export type DraftImages = Map<string, ConversationOptions['images']>

interface Showing {
  readonly root: HTMLElement
  readonly id: string
  readonly images: DraftImages
  readonly signal: AbortSignal
  changed(): unknown
  /** The token has ended, which only the server can tell from the end of the login. */
  expired(): void
}

/** Without images, for which the browser's storage has no room. */
function keepUnsent(key: string, unsent: readonly Unsent[]): void {
  const texts = unsent.map(({ content, after }) => ({
    content: content.filter(({ type }) => type === 'text'),
    after,
  }))
  if (texts.length > 0) sessionStorage.setItem(key, JSON.stringify(texts))
  else sessionStorage.removeItem(key)
}

/** Shows a conversation until `signal` is aborted. The token is never anywhere but in memory. */
async function show({ root, id, images, signal, changed, expired }: Showing): Promise<void> {
  const opened = await ask<{ token: string; folder: string }>('user', 'conversation.open', { id })
  const client = await connect({
    url: new URL('.', location.href),
    token: opened.token,
    // If the page has come in clear, that was the operator's choice.
    insecure: true,
    giveUpMs: Number.POSITIVE_INFINITY,
    maxDelayMs: 5000,
  })
  try {
    signal.throwIfAborted()
    signal.addEventListener('abort', () => client.close())
    const session = await client.openSession({ id, history: false })
    signal.throwIfAborted()
    // Calls name files by their absolute paths, which the view shortens by the folder's.
    const shown: ViewSession = Object.create(session, { cwd: { value: opened.folder } })
    const view = mountConversation(root, shown, {
      openLink: url => open(url, '_blank', 'noopener,noreferrer'),
      draft: sessionStorage.getItem(id) ?? '',
      onDraft: text => (text ? sessionStorage.setItem(id, text) : sessionStorage.removeItem(id)),
      images: images.get(id),
      onImages: all => images.set(id, all),
      replies: JSON.parse(sessionStorage.getItem(`${id} replies`) ?? '{}'),
      onReplies: all => sessionStorage.setItem(`${id} replies`, JSON.stringify(all)),
      unsent: JSON.parse(sessionStorage.getItem(`${id} unsent`) ?? '[]'),
      onUnsent: unsent => keepUnsent(`${id} unsent`, unsent),
    })
    signal.addEventListener('abort', () => view.dispose())
    session.on(({ type }) => /^(input\.delivered|turn\.ended|wait\.)/.test(type) && changed())
    client.onState(state => (state.type === 'failed' ? expired() : view.setConnection(state)))
    // On a phone, that would bring the keyboard up over the conversation.
    if (matchMedia('(pointer: fine)').matches) view.focus()
  } catch (error) {
    await client.close()
    throw error
  }
}

export function Chat(props: {
  readonly id: string
  readonly images: DraftImages
  /** What to show if there is no such conversation. */
  readonly missing: VNode
  changed(): unknown
}) {
  const { id, images, changed } = props
  const box = useRef<HTMLDivElement>(null)
  const [attempt, setAttempt] = useState(0)
  const [error, setError] = useState<Error & { code?: string }>()
  useEffect(() => {
    const leaving = new AbortController()
    const { signal } = leaving
    const again = () => signal.aborted || setAttempt(attempt + 1)
    show({ root: box.current as HTMLElement, id, images, signal, changed, expired: again }).then(
      () => setError(undefined),
      failure => {
        if (signal.aborted) return
        setError(failure)
        if (transient.test(failure.code)) setTimeout(again, retryMs)
      },
    )
    return () => leaving.abort()
  }, [attempt])
  // An id that cannot be one is an invalid request.
  if (error?.code === 'unknown_session' || error?.code === 'invalid_request') return props.missing
  return (
    <>
      <Problem error={error} />
      <div ref={box} class="web-fill" />
    </>
  )
}
