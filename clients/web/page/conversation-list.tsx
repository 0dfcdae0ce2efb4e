import { useState } from 'preact/hooks'
import type { SessionSummary } from 'taploop/client'
import { dated } from './parts.tsx'

export const untitled = 'New conversation'
export const linkTo = (id: string): string => `#/conversation/${id}`

/** Without case and accents. */
const plain = (text: string): string => text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase()

/** Those that wait come first. One without a title has no message, and only its id finds it. */
export function ConversationList(props: {
  readonly all: readonly SessionSummary[]
  readonly waiting: readonly string[]
  readonly open: string | undefined
}) {
  const [query, setQuery] = useState('')
  const words = plain(query).split(/\s+/).filter(Boolean)
  const waits = ({ id }: SessionSummary) => props.waiting.includes(id)
  const fits = (each: SessionSummary) =>
    each.id === query.trim() ||
    ((each.title !== '' || waits(each)) && words.every(word => plain(each.title).includes(word)))
  const shown = props.all.filter(fits).sort((a, b) => Number(waits(b)) - Number(waits(a)))
  return (
    <>
      <div class="tl-field">
        <input
          type="search"
          aria-label="Search conversations"
          placeholder="Search titles"
          value={query}
          onInput={event => setQuery(event.currentTarget.value)}
        />
      </div>
      {words.length > 0 && shown.length === 0 && (
        <p role="status" class="tl-muted">
          No title matches.
        </p>
      )}
      <ul aria-label="Conversations">
        {shown.map(each => (
          <li key={each.id}>
            <a href={linkTo(each.id)} aria-current={each.id === props.open ? 'page' : undefined}>
              <bdi class="tl-cut">{each.title || untitled}</bdi>
              {waits(each) ? (
                <span class="tl-badge web-waiting">Needs your answer</span>
              ) : (
                <small>{dated(each.updated)}</small>
              )}
            </a>
          </li>
        ))}
      </ul>
    </>
  )
}
