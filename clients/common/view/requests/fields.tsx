import { useId } from 'preact/hooks'
import { escapeControls, type Field } from '../../wording/index.ts'
import { Escaped } from '../parts/escaped.tsx'
import type { Reply } from './replies.ts'

interface Props {
  readonly field: Field
  readonly reply: Reply
  onReply(reply: Reply): void
}

/** The browser moves among radio buttons by itself, and this does the same for check boxes. */
function moveFocus(event: KeyboardEvent): void {
  const row = (event.target as Element).closest('label')
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }
  if (event.key !== 'ArrowDown' && event.key !== 'ArrowUp') return
  event.preventDefault()
  next[event.key]?.querySelector('input')?.focus()
}

/** A field's options. One that is chosen stays in sight, whatever the filter. */
export function Options({ field, reply, onReply, filter }: Props & { readonly filter: string }) {
  const { selected } = reply
  const name = useId()
  function toggle(label: string): void {
    const others = field.isMultiple ? selected.filter(each => each !== label) : []
    onReply({ ...reply, selected: selected.includes(label) ? others : [...others, label] })
  }
  const sought = filter.trim().toLowerCase()
  const shown = field.options.filter(
    ({ label, description = '' }) =>
      selected.includes(label) || `${label} ${description}`.toLowerCase().includes(sought),
  )
  return (
    <div>
      {shown.map(({ label, description }) => (
        <label key={label} class="tl-option">
          <input
            {...(field.isMultiple ? { type: 'checkbox', onKeyDown: moveFocus } : { type: 'radio' })}
            name={name}
            checked={selected.includes(label)}
            onClick={() => toggle(label)}
          />
          <span>{escapeControls(label)}</span>
          {description && <small>{escapeControls(description)}</small>}
        </label>
      ))}
      <p class="tl-muted" role="status">
        {sought && shown.length === 0 && 'No option matches.'}
      </p>
    </div>
  )
}

/** An answer in place of the options, or beside them. */
export function OwnWords({ reply, onReply }: Props) {
  return (
    <div class="tl-field">
      <input
        aria-label="Your own words"
        placeholder="Your own words…"
        value={reply.text}
        onInput={event => onReply({ ...reply, text: event.currentTarget.value })}
      />
    </div>
  )
}

/** Whether Enter makes a new line in a field, as a person who edits several lines expects. */
export function takesLines({ initial }: Field): boolean {
  return Boolean(initial?.includes('\n'))
}

/** A text to write or to edit. */
export function Text({ field, reply, onReply }: Props) {
  const { text } = reply
  const hint = useId()
  const hasControls = escapeControls(text) !== text.replaceAll('\r\n', '\n')
  return (
    <>
      <div class="tl-grow" data-text={text.slice(0, 4000)}>
        <textarea
          rows={1}
          dir="auto"
          aria-label={escapeControls(field.question)}
          aria-describedby={hint}
          placeholder={escapeControls(field.placeholder ?? '')}
          value={text}
          onInput={event => onReply({ ...reply, text: event.currentTarget.value })}
        />
      </div>
      <small id={hint}>
        {takesLines(field) ? 'Ctrl+Enter answers.' : 'Enter answers. Shift+Enter adds a line.'}
        {hasControls && ' The text has characters that the field does not show:'}
      </small>
      {hasControls && (
        <pre class="tl-quote">
          <Escaped text={text} />
        </pre>
      )}
    </>
  )
}
