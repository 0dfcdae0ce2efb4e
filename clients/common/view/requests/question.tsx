import { useId, useState } from 'preact/hooks'
import type { Question } from 'taploop/plugins'
import type { Request } from '../../conversation/index.ts'
import { escapeControls } from '../../wording/index.ts'
import { Card } from './card.tsx'

interface Reply {
  readonly selected: readonly string[]
  readonly text: string
}

function Field(props: { question: Question; reply: Reply; onReply(reply: Reply): void }) {
  const { question, reply, onReply } = props
  const { selected } = reply
  const name = useId()
  function toggle(label: string): void {
    const others = question.multiSelect ? selected.filter(each => each !== label) : []
    onReply({ ...reply, selected: selected.includes(label) ? others : [...others, label] })
  }
  return (
    <fieldset>
      <legend>
        {question.header && <span class="tl-badge">{escapeControls(question.header)}</span>}{' '}
        {escapeControls(question.question)}
      </legend>
      {question.options.map(({ label, description }) => (
        <label class="tl-option">
          <input
            {...(question.multiSelect ? { type: 'checkbox' } : { type: 'radio' })}
            name={name}
            checked={selected.includes(label)}
            onClick={() => toggle(label)}
          />
          <span>{escapeControls(label)}</span>
          {description && <small>{escapeControls(description)}</small>}
        </label>
      ))}
      <div class="tl-field">
        <input
          aria-label="Your own words"
          placeholder="Your own words…"
          value={reply.text}
          onInput={event => onReply({ ...reply, text: event.currentTarget.value })}
        />
      </div>
    </fieldset>
  )
}

export function Questions({ request }: { readonly request: Request & { type: 'question' } }) {
  const { questions } = request
  const [replies, setReplies] = useState<readonly Reply[]>([])
  const replyTo = (index: number): Reply => replies[index] ?? { selected: [], text: '' }
  const answers = questions.map((_, index) => {
    const { selected, text } = replyTo(index)
    return { ...(selected.length > 0 && { selected }), ...(text.trim() && { text: text.trim() }) }
  })
  const isComplete = answers.every(answer => Object.keys(answer).length > 0)
  return (
    <Card
      request={request}
      icon="info"
      title={questions.length > 1 ? `${questions.length} questions` : 'Question'}
      answers={[
        { label: 'Answer', action: 'question.answer', args: isComplete ? { answers } : undefined },
        { label: 'Skip', action: 'question.decline', args: {} },
      ]}
    >
      {questions.map((question, index) => (
        <Field
          question={question}
          reply={replyTo(index)}
          onReply={reply => setReplies(all => Object.assign([...all], { [index]: reply }))}
        />
      ))}
    </Card>
  )
}
