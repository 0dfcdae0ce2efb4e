import type { RefObject } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { Conversation, Request } from '../conversation/index.ts'
import { describeRequest, escapeControls } from '../wording/index.ts'
import { attach } from './attach.tsx'
import { Composer } from './composer.tsx'
import { Panels, Problems, Queue, Statuses } from './dock.tsx'
import { GrantPanel } from './panels/grants.tsx'
import { useStore } from './parts/context.tsx'
import { Approval } from './requests/approval.tsx'
import { Plan } from './requests/plan.tsx'
import { UiRequest } from './requests/ui.tsx'
import { revisionOf } from './store.ts'
import { Transcript } from './transcript.tsx'

function headlineOf(request: Request): string {
  if (request.type === 'approval') return `Approval needed for ${request.call.name}.`
  if (request.type === 'plan') return 'A plan to review.'
  const { title, fields } = describeRequest(request)
  return `${title}: ${fields[0]?.question}`
}

/** What a screen reader is told: what waits, or else a notice or how the turn ended. */
function newsOf({ requests: [request], turn, items }: Conversation): string {
  if (request) return `${headlineOf(request)} It is before the message box.`
  const last = items.at(-1)
  if (turn && last?.type !== 'notice') return 'Working.'
  return last && 'text' in last && last.type !== 'user' ? last.text.slice(0, 2000) : ''
}

/** When it goes while it has the focus, that moves to the input, never to the next request. */
function Waiting({ request, focus }: { readonly request: Request; focus(): void }) {
  const box = useRef<HTMLDivElement>(null)
  useLayoutEffect(() => {
    const element = box.current
    return () => {
      if (document.hasFocus() && element?.contains(document.activeElement)) focus()
    }
  }, [])
  return (
    <div ref={box} class="tl-waiting">
      {request.type === 'approval' && <Approval request={request} />}
      {request.type === 'ui' && <UiRequest request={request} />}
      {request.type === 'plan' && <Plan request={request} />}
    </div>
  )
}

export function ConversationView(props: { readonly input: RefObject<HTMLTextAreaElement | null> }) {
  const store = useStore()
  const { state } = store
  const [request] = state.requests
  const key = request && `${request.id} ${revisionOf(request)}`
  const focus = () => props.input.current?.focus()
  function onKeyDown(event: KeyboardEvent): void {
    const isOthers = event.defaultPrevented || event.isComposing || event.repeat
    if (event.key === 'Escape' && !isOthers && store.isBusy) store.stop()
  }
  const [hasGrants, showGrants] = useState(false)
  function closeGrants(): void {
    showGrants(false)
    focus()
  }
  /** Left to itself, a browser would open the file. */
  function onDrag(event: DragEvent): void {
    if (!event.dataTransfer?.types.includes('Files')) return
    event.preventDefault()
    if (event.type === 'drop') void attach(store, [...event.dataTransfer.files]).then(focus)
  }
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: Esc works wherever the focus is.
    <div
      class="tl tl-conversation"
      tabIndex={-1}
      onKeyDown={onKeyDown}
      onDragOver={onDrag}
      onDrop={onDrag}
    >
      <Transcript />
      {/* A request sits on the input, so that nothing which comes or goes moves its buttons. */}
      <div class="tl-dock">
        <Panels />
        {hasGrants && <GrantPanel close={closeGrants} />}
        <Queue focus={focus} />
        <Statuses />
        <Problems />
        {request && <Waiting key={request.id} request={request} focus={focus} />}
        <Composer input={props.input} focus={focus} showGrants={() => showGrants(true)} />
      </div>
      <div class="tl-hidden" role="status">
        <span key={key}>{escapeControls(newsOf(state))}</span>
      </div>
    </div>
  )
}
