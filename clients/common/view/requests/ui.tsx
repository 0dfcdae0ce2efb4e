import { useId, useMemo, useState } from 'preact/hooks'
import type { UiValue } from 'taploop/plugins'
import type { Request } from '../../conversation/index.ts'
import {
  counted,
  describeRequest,
  escapeControls,
  isAnswered,
  no,
  responseValue,
  yes,
} from '../../wording/index.ts'
import { Escaped } from '../parts/escaped.tsx'
import { type Answer, Card, useReplies } from './card.tsx'
import { Options, OwnWords, Text, takesLines } from './fields.tsx'

/** A longer list has a filter. */
const fewOptions = 10

function answer(label: string, value: UiValue | null | undefined): Answer {
  return { label, action: 'ui.respond', args: value === undefined ? undefined : { value } }
}

/** It is next to the answers, so that the keyboard reaches it without passing every option. */
function Filter(props: { count: number; text: string; onText(text: string): void }) {
  const label = `Filter ${counted(props.count, 'option')}`
  function onKeyDown(event: KeyboardEvent): void {
    if (!['Enter', 'ArrowDown', 'ArrowUp'].includes(event.key) || event.isComposing) return
    event.preventDefault()
    const card = (event.target as Element).closest('.tl-card')
    card?.querySelector<HTMLElement>('.tl-option input')?.focus()
  }
  return (
    <div class="tl-field">
      <input
        aria-label={label}
        placeholder={`${label}…`}
        value={props.text}
        onInput={event => props.onText(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
    </div>
  )
}

/** A plugin's request of any kind. */
export function UiRequest({ request }: { readonly request: Request & { type: 'ui' } }) {
  const { kind } = request
  const { title, detail, fields } = describeRequest(request)
  const replyIn = useReplies(request)
  const [filter, setFilter] = useState('')
  const id = useId()
  const quote = useMemo(
    () =>
      detail && (
        <pre class="tl-quote">
          <Escaped text={detail} />
        </pre>
      ),
    [detail],
  )
  const parts = fields.map((field, at) => ({ field, ...replyIn(at, field.initial) }))
  const given = parts.map(({ reply: { selected, text } }) => {
    const words = kind === 'input' ? text : text.trim()
    return { ...(selected.length > 0 && { selected }), ...(words && { text: words }) }
  })
  const isComplete = parts.every(({ field, reply }) => isAnswered(field, reply))
  const value = isComplete ? responseValue(request, given) : undefined
  const answers =
    kind === 'confirm'
      ? [answer(yes, true), answer(no, false)]
      : [{ ...answer('Answer', value), hasReplies: true }, answer('Skip', null)]
  const count = kind === 'select' ? request.options.length : 0

  return (
    <Card
      request={request}
      icon="question"
      title={escapeControls(title)}
      describedBy={`${id}-0`}
      notes={count > fewOptions && <Filter count={count} text={filter} onText={setFilter} />}
      answers={answers}
      submitKey={fields.some(takesLines) ? 'Ctrl+Enter' : 'Enter'}
    >
      {parts.map((part, at) => (
        <fieldset>
          <legend id={`${id}-${at}`}>
            {part.field.header && <span class="tl-badge">{escapeControls(part.field.header)}</span>}
            {escapeControls(part.field.question)}
          </legend>
          {quote}
          {(kind === 'select' || kind === 'questions') && <Options {...part} filter={filter} />}
          {kind === 'questions' && <OwnWords {...part} />}
          {kind === 'input' && <Text {...part} />}
        </fieldset>
      ))}
    </Card>
  )
}
