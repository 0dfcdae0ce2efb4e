import type { RefObject } from 'preact'
import { useLayoutEffect, useReducer } from 'preact/hooks'
import { callIfPresent } from '../actions.ts'
import type { Gauges } from '../conversation/index.ts'
import { escapeControls, isMode, modeChoices, modes } from '../wording/index.ts'
import { AttachButton, attach, pastedFiles } from './attach.tsx'
import { useCompletion } from './completion.tsx'
import { useStore } from './parts/context.tsx'
import { Icon } from './parts/icon.tsx'
import { sourceOf } from './parts/images.tsx'
import { Picker } from './parts/picker.tsx'
import { compact } from './text.ts'

function Gauge({ gauges: { tokens, window, cost } }: { readonly gauges: Gauges }) {
  const share = window ? Math.min(100, Math.round((100 * tokens) / window)) : undefined
  const context = `Context: ${compact(tokens)}${window ? ` of ${compact(window)}` : ''} tokens`
  return (
    <div class="tl-gauges">
      <span role="img" aria-label={context} title={context}>
        {share !== undefined && (
          <svg
            class={share >= 80 ? 'tl-dial tl-warning' : 'tl-dial'}
            viewBox="0 0 16 16"
            aria-hidden="true"
          >
            <circle cx="8" cy="8" r="6" />
            <circle cx="8" cy="8" r="6" pathLength="100" stroke-dasharray={`${share} 100`} />
          </svg>
        )}
        {share === undefined ? compact(tokens) : `${share}%`}
      </span>
      {cost !== undefined && (
        <span title="The cost of this session">
          {cost > 0 && cost < 0.005 ? '<$0.01' : `$${cost.toFixed(2)}`}
        </span>
      )}
    </div>
  )
}

function Settings({ showGrants }: { showGrants(): void }) {
  const store = useStore()
  const { mode, model, gauges } = store.state
  const models = async () =>
    (await store.list('model.list')).map(each => ({
      value: each.name,
      label: each.model,
      detail: [each.name, each.provider, each.effort].filter(Boolean).join(' · '),
    }))
  return (
    <>
      {mode && (
        <Picker
          name="Mode"
          shown={modes[mode].label}
          value={mode}
          tone={`tl-mode-${mode}`}
          choices={() => callIfPresent(store.session, 'mode.list').then(modeChoices, () => [])}
          onPick={value => isMode(value) && store.act('mode.set', { mode: value })}
          more={{
            label: 'Grants…',
            detail: 'See and revoke what is always allowed',
            run: showGrants,
          }}
        />
      )}
      {model && (
        <Picker
          name="Model"
          shown={model.model.replace(/^.*[\\/]/, '')}
          value={model.name}
          choices={models}
          onPick={name => store.act('model.set', { name })}
        />
      )}
      <span class="tl-spacer" />
      {gauges && gauges.tokens > 0 && <Gauge gauges={gauges} />}
    </>
  )
}

/** The input, with its context and the session's settings. Typing draws nothing else. */
export function Composer(props: {
  readonly input: RefObject<HTMLTextAreaElement | null>
  focus(): void
  showGrants(): void
}) {
  const store = useStore()
  const { draft, state, isBusy } = store
  const [, redraw] = useReducer<number, void>(count => count + 1, 0)
  function write(text: string): void {
    draft.write(text)
    redraw()
  }
  const field = props.input.current
  const cursor = field?.value === draft.text ? field.selectionEnd : 0
  const completion = useCompletion({ text: draft.text, cursor }, ({ text, cursor }) => {
    if (field) field.value = text
    field?.setSelectionRange(cursor, cursor)
    write(text)
  })
  const { isMessage, chips } = draft
  useLayoutEffect(() => {
    const images = chips.filter(({ part }) => part.type === 'image')
    void store.attempt(() => store.host.onImages?.(images))
    void store.attempt(() => store.host.onChips?.(chips.map(({ id }) => id)))
  }, [chips])
  const thenFocus = (work: () => void) => () => {
    work()
    redraw()
    props.focus()
  }
  const send = thenFocus(() => store.send())
  const stop = thenFocus(() => store.stop())

  function onKeyDown(event: KeyboardEvent): void {
    if (event.isComposing) return
    if (completion.takes(event)) event.preventDefault()
    else if (event.key === 'Enter' && !event.shiftKey) {
      event.preventDefault()
      if (!event.repeat) send()
    }
  }

  function onPaste(event: ClipboardEvent): void {
    const files = pastedFiles(event)
    if (files.length === 0) return
    event.preventDefault()
    void attach(store, files)
  }

  return (
    <div class="tl-composer">
      {completion.list}
      {draft.chips.length > 0 && (
        <ul class="tl-chips" aria-label="Context">
          {draft.chips.map(({ id, label, part }) => (
            <li
              key={id}
              title={part.type === 'text' ? escapeControls(part.text.slice(0, 500)) : undefined}
            >
              {part.type === 'image' ? <img src={sourceOf(part)} alt="" /> : <Icon name="file" />}
              <span class="tl-cut">{escapeControls(label)}</span>
              <button
                type="button"
                class="tl-quiet"
                aria-label={`Remove ${escapeControls(label)}`}
                onClick={thenFocus(() => draft.remove(id))}
              >
                <Icon name="cross" />
              </button>
            </li>
          ))}
        </ul>
      )}
      {/* A hidden copy of the text gives the box its height. */}
      <div class="tl-grow" data-text={draft.text.slice(0, 4000)}>
        <textarea
          ref={props.input}
          rows={1}
          dir="auto"
          aria-label="Message"
          aria-autocomplete="list"
          {...completion.aria}
          placeholder={state.turn && state.queued ? 'Add to the task…' : 'Message Taploop…'}
          value={draft.text}
          onInput={event => write(event.currentTarget.value)}
          onKeyDown={onKeyDown}
          onPaste={onPaste}
          // The cursor may have moved.
          onKeyUp={() => redraw()}
          onClick={() => redraw()}
        />
      </div>
      <div class="tl-toolbar">
        <AttachButton focus={props.focus} />
        <Settings showGrants={props.showGrants} />
        {(isMessage || !isBusy) && (
          <button
            type="button"
            class="tl-round tl-primary"
            aria-label="Send"
            title="Send (Enter)"
            disabled={!isMessage}
            onClick={send}
          >
            <Icon name="up" />
          </button>
        )}
        {isBusy && (
          <button
            type="button"
            class="tl-round"
            aria-label="Stop"
            title="Stop (Esc)"
            // It takes the place of Send, and so gets the second half of a double click.
            onClick={() => stop()}
          >
            <Icon name="stop" />
          </button>
        )}
      </div>
    </div>
  )
}
