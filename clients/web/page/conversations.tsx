import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { SessionSummary } from 'taploop/client'
import { Chat, type DraftImages } from './chat.tsx'
import { ConversationList, linkTo, untitled } from './conversation-list.tsx'
import { Frame } from './frame.tsx'
import { Problem } from './parts.tsx'
import { ask, useAnswer, useWork } from './server.tsx'

/** An empty conversation. It is in no list, so this tab's last one is used again, with its draft. */
async function emptyConversation(): Promise<string> {
  // No session's id has a space.
  const item = 'empty conversation'
  const last = sessionStorage.getItem(item)
  const all = last ? await ask<readonly SessionSummary[]>('user', 'conversations') : []
  if (last && all.some(({ id, title }) => id === last && title === '')) return last
  const { id } = await ask<{ id: string }>('user', 'conversation.new')
  sessionStorage.setItem(item, id)
  return id
}

function TitleForm(props: { readonly title: string; save(title: string): void; close(): void }) {
  const input = useRef<HTMLInputElement>(null)
  useLayoutEffect(() => {
    input.current?.focus()
    input.current?.select()
  }, [])
  function onSubmit(event: SubmitEvent): void {
    event.preventDefault()
    props.save(input.current?.value ?? '')
  }
  return (
    <form class="tl-field" onSubmit={onSubmit}>
      <input
        ref={input}
        dir="auto"
        aria-label="Title"
        defaultValue={useRef(props.title).current}
        onKeyDown={({ key, isComposing }) => key === 'Escape' && !isComposing && props.close()}
      />
      <button type="submit" class="tl-button tl-primary">
        Save
      </button>
    </form>
  )
}

/** A user's conversations, and the one that the address names. */
export function Conversations(props: {
  readonly tenant: string
  readonly id: string | undefined
  logOut(): Promise<unknown>
}) {
  const { id } = props
  const list = useAnswer<readonly SessionSummary[]>('user', 'conversations', 15_000)
  const { value: all } = list
  const [images] = useState<DraftImages>(() => new Map())
  // The tab's title is all that shows of a hidden page.
  const waits = useAnswer<string[]>(
    'user',
    'conversations.waiting',
    2000,
    {},
    { whileHidden: true },
  )
  const { value: waiting = [] } = waits
  const reload = () => Promise.all([list.reload(), waits.reload()])
  const { error, run, clear } = useWork(reload)
  // Another client may have started the one that waits.
  useEffect(() => {
    if (all && !waiting.every(id => all.some(each => each.id === id))) void list.reload()
  }, [waiting.join()])

  const start = () => run(async () => location.assign(linkTo(await emptyConversation())))
  async function openLatest(): Promise<void> {
    const latest = all?.find(each => each.id !== id && each.title !== '')
    location.replace(linkTo(latest?.id ?? (await emptyConversation())))
  }
  const isLanding = !id && all !== undefined
  useEffect(() => {
    if (isLanding) void run(openLatest)
  }, [isLanding])

  const open = all?.find(each => each.id === id)
  // One that has left the list is opened anew, to learn whether it was deleted elsewhere.
  const listed = useRef<string>(undefined)
  if (open) listed.current = id
  const hasLeft = !open && listed.current === id

  function remove(): void {
    if (!confirm('Delete this conversation, with its schedules? Files stay as they are.')) return
    void run(() => ask('user', 'conversation.delete', { id }).then(openLatest))
  }

  const [renaming, setRenaming] = useState<string>()
  const isRenaming = open && renaming === id
  const renameButton = useRef<HTMLButtonElement>(null)
  function stopRenaming(): void {
    clear()
    setRenaming(undefined)
    renameButton.current?.focus()
  }
  const rename = (title: string) =>
    run(() =>
      ask('user', 'conversation.rename', { id, title }).then(list.reload).then(stopRenaming),
    )

  const startButton = (
    <button type="button" class="tl-button" onClick={start}>
      {untitled}
    </button>
  )
  const menu = (
    <>
      {startButton}
      {all && <ConversationList all={all} waiting={waiting} open={id} />}
    </>
  )
  const tools = open && (
    <>
      <button
        ref={renameButton}
        type="button"
        class="tl-quiet"
        onClick={isRenaming ? stopRenaming : () => setRenaming(id)}
      >
        {isRenaming ? 'Cancel' : 'Rename'}
      </button>
      {!isRenaming && (
        <button type="button" class="tl-quiet" aria-label="Delete conversation" onClick={remove}>
          Delete
        </button>
      )}
    </>
  )
  const missing = (
    <div class="web-missing">
      <p role="alert">This conversation was deleted, or its link is wrong.</p>
      {startButton}
    </div>
  )
  return (
    <Frame
      title={open ? open.title || untitled : 'Conversations'}
      heading={isRenaming && <TitleForm title={open.title} save={rename} close={stopRenaming} />}
      waiting={waiting.length}
      who={props.tenant}
      menu={menu}
      tools={tools}
      logOut={props.logOut}
    >
      <Problem error={error ?? (all ? undefined : list.error)} />
      {id && (
        <Chat key={`${id} ${hasLeft}`} id={id} images={images} missing={missing} changed={reload} />
      )}
    </Frame>
  )
}
