import { useLayoutEffect, useMemo, useRef } from 'preact/hooks'
import { type Conversation, isOpen, userItem } from '../conversation/index.ts'
import { counted, escapeControls } from '../wording/index.ts'
import { TurnChanges } from './changes.tsx'
import { ItemView, UserMessage } from './items.tsx'
import { useStore } from './parts/context.tsx'
import { Icon } from './parts/icon.tsx'
import { useFollowing } from './parts/scroll.tsx'

function Welcome() {
  return (
    <div class="tl-welcome">
      <Icon name="loop" />
      <h2>What shall we work on?</h2>
      <p>
        Describe a task, name a file with <kbd>@</kbd>, or type <kbd>/</kbd> for commands.
      </p>
    </div>
  )
}

/** What goes on and has no item of its own. */
function Activity({ state }: { readonly state: Conversation }) {
  const { turn, agents, requests, items } = state
  const last = items.at(-1)
  const isSilent = turn && requests.length === 0 && !(last && isOpen(last))
  return (
    <>
      {agents.map(({ agentId, description, calls, activity }) => (
        <div key={agentId} class="tl-agent">
          <Icon name="spin" label="Sub-agent at work" />
          <b class="tl-cut">{escapeControls(description)}</b>
          {calls > 0 && <small>{counted(calls, 'call')}</small>}
          {activity && <code class="tl-cut">{escapeControls(activity)}</code>}
        </div>
      ))}
      {isSilent && (
        <div class="tl-notice">
          <Icon name="spin" />
          {turn.compacting ? 'Compacting the conversation…' : 'Working…'}
        </div>
      )}
    </>
  )
}

export function Transcript() {
  const store = useStore()
  const { state, sent, connection } = store
  const { items, sending, earlier, loads } = state
  const { box, isFollowing, toEnd } = useFollowing<HTMLDivElement>()
  useLayoutEffect(toEnd, [sent, loads > 0])
  const runningId = state.turn && state.turnId
  const list = useMemo(() => {
    const changes = new Map(state.changes.map(each => [each.id, each]))
    return items.flatMap((item, at) => {
      const { key, turnId = '' } = item
      const isLast = items[at + 1]?.turnId !== turnId && turnId !== runningId
      const checkpoint = isLast && changes.get(turnId)
      const shown = <ItemView key={key} item={item} />
      return checkpoint ? [shown, <TurnChanges key={turnId} checkpoint={checkpoint} />] : shown
    })
  }, [items, state.changes, runningId])
  const pending = connection.type === 'connected' ? '' : 'Not sent yet'

  // What the person was reading stays in place as earlier items come in above it.
  const fromEnd = useRef<number>(undefined)
  useLayoutEffect(() => {
    if (box.current && fromEnd.current)
      box.current.scrollTop = box.current.scrollHeight - fromEnd.current
    fromEnd.current = undefined
  }, [earlier])
  function showEarlier(): void {
    if (box.current) fromEnd.current = box.current.scrollHeight - box.current.scrollTop
    store.showEarlier()
  }

  return (
    <div class="tl-transcript">
      {/* It is not live, or each delta would be read out. The view announces whole replies. */}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: The keyboard must be able to scroll it. */}
      <div ref={box} role="log" aria-live="off" aria-label="Conversation" tabIndex={0}>
        <div class="tl-items">
          {loads > 0 && items.length + sending.length === 0 && !state.turn && <Welcome />}
          {earlier !== undefined && (
            <button type="button" class="tl-quiet tl-earlier" onClick={showEarlier}>
              Show earlier messages
            </button>
          )}
          {loads > 0 && list}
          {sending.map(({ token, content }) => (
            <UserMessage key={token} item={userItem(content)} pending={pending} />
          ))}
          <Activity state={state} />
        </div>
      </div>
      {!isFollowing && (
        <button type="button" class="tl-latest" aria-label="Go to the latest" onClick={toEnd}>
          <Icon name="down" />
        </button>
      )}
    </div>
  )
}
