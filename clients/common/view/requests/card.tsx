import type { ComponentChildren } from 'preact'
import { useLayoutEffect, useReducer, useRef, useState } from 'preact/hooks'
import type { JsonObject } from 'taploop'
import type { RespondAction } from '../../actions.ts'
import type { Request } from '../../conversation/index.ts'
import { escapeControls } from '../../wording/index.ts'
import { useStore } from '../parts/context.tsx'
import { Icon, type IconName } from '../parts/icon.tsx'
import { codeOf } from '../problems.ts'
import { revisionOf } from '../store.ts'
import { useArming } from './arming.tsx'
import type { Reply } from './replies.ts'

/** A button that answers. */
export interface Answer {
  readonly label: string
  readonly action: RespondAction
  /** Less the request's id. Without them, the answer is not complete yet. */
  readonly args: JsonObject | undefined
  /** They hold what is in the fields. After any other answer, that text goes to the input. */
  readonly hasReplies?: boolean
}

/** An answer in the person's own words. */
export interface Words {
  readonly prompt: string
  readonly action: RespondAction
  args(text: string): JsonObject
}

interface Props {
  readonly request: Request
  readonly icon: IconName
  readonly title: string
  readonly children: ComponentChildren
  /** What stays in sight, next to the answers. */
  readonly notes?: ComponentChildren
  /** The first is the main one. */
  readonly answers: readonly Answer[]
  readonly words?: Words
  /** The id of what a screen reader says after the title. */
  readonly describedBy?: string
  /** The key that gives the main answer from a field among the children. */
  readonly submitKey?: 'Enter' | 'Ctrl+Enter'
}

/** Gives the reply in each of a request's fields, with the way to change it. */
export function useReplies({ id }: Request) {
  const { replies } = useStore()
  const [, redraw] = useReducer<number, void>(count => count + 1, 0)
  return (field: number, initial = '') => ({
    reply: replies.get(id, field) ?? { selected: [], text: initial },
    onReply(reply: Reply): void {
      replies.set(id, field, reply)
      redraw()
    },
  })
}

/** Says so if part of it is out of sight, where the end of a command could hide. */
function Body({ children }: { readonly children: ComponentChildren }) {
  const box = useRef<HTMLDivElement>(null)
  const [hasMore, setMore] = useState(false)
  function measure(): void {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = box.current ?? {}
    setMore(scrollHeight - scrollTop - clientHeight > 12)
  }
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure)
    if (box.current) observer.observe(box.current)
    return () => observer.disconnect()
  }, [children])
  return (
    <div class="tl-card-middle">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: The keyboard must be able to scroll it. */}
      <div ref={box} class="tl-card-body" tabIndex={0} onScroll={measure}>
        {children}
      </div>
      {hasMore && <span class="tl-more">Scroll for the rest</span>}
    </div>
  )
}

/** Something that waits for the person. It never takes the focus, and no key outside it answers. */
export function Card(props: Props) {
  const { request, icon, title, children, notes, answers, words, submitKey } = props
  const store = useStore()
  const { isArmed, guard } = useArming(`${revisionOf(request)} ${store.draft.chips.length}`)
  const [isSending, setSending] = useState(false)
  const { reply, onReply } = useReplies(request)(0)
  const { text } = reply
  const { requests, agents } = store.state
  const agent = agents.find(({ agentId }) => agentId === request.agentId)

  async function send({ action, args, hasReplies }: Omit<Answer, 'label'>): Promise<void> {
    if (!args || isSending) return
    setSending(true)
    store.tell(undefined)
    const deliver = () => store.session.call(action as string, { id: request.id, ...args })
    await store.attempt(() =>
      (hasReplies ? store.replies.send(request.id, deliver) : deliver()).catch(error => {
        // Someone else has answered it.
        if (codeOf(error) === `unknown_${request.type === 'ui' ? 'request' : request.type}`)
          store.refresh()
        else throw error
      }),
    )
    setSending(false)
  }
  const sendWords = () =>
    words &&
    text.trim() &&
    send({ action: words.action, args: words.args(text.trim()), hasReplies: true })

  function onKeyDown(event: KeyboardEvent): void {
    const isInField = (event.target as Element).matches('input, textarea')
    const isKey = submitKey === 'Enter' || (submitKey && (event.ctrlKey || event.metaKey))
    const isOthers = event.defaultPrevented || event.isComposing || event.shiftKey
    if (event.key !== 'Enter' || !isKey || !isInField || isOthers) return
    event.preventDefault()
    if (isArmed && !event.repeat && answers[0]) void send(answers[0])
  }

  return (
    <section
      class={`tl-card tl-${request.type}`}
      aria-label={title}
      aria-describedby={props.describedBy}
      onKeyDown={onKeyDown}
    >
      <header>
        <Icon name={icon} />
        <h2>{title}</h2>
        {request.agentId !== 'main' && (
          <small class="tl-cut">Sub-agent{agent && `: ${escapeControls(agent.description)}`}</small>
        )}
        {requests.length > 1 && <span class="tl-badge">1 of {requests.length}</span>}
      </header>
      <Body>{children}</Body>
      {notes}
      <footer {...guard}>
        <div class="tl-buttons">
          {answers.map((answer, index) => (
            <button
              type="button"
              class={index === 0 ? 'tl-button tl-primary' : 'tl-button'}
              aria-disabled={!isArmed || isSending || !answer.args}
              onClick={() => send(answer)}
            >
              {answer.label}
            </button>
          ))}
        </div>
        {words && (
          <div class="tl-field">
            <input
              aria-label={words.prompt}
              placeholder={`${words.prompt}…`}
              value={text}
              onInput={event => onReply({ ...reply, text: event.currentTarget.value })}
              onKeyDown={event => event.key === 'Enter' && !event.isComposing && sendWords()}
            />
            {text.trim() && (
              <button type="button" class="tl-button" aria-disabled={!isArmed} onClick={sendWords}>
                Tell it
              </button>
            )}
          </div>
        )}
      </footer>
    </section>
  )
}
