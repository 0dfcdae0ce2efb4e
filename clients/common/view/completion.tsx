import { useId, useLayoutEffect, useState } from 'preact/hooks'
import { escapeControls } from '../wording/index.ts'
import { type Typing, useCommands, usePaths } from './suggestions.ts'

/** The commands or paths that fit what is typed, as a list for the input to steer. */
export function useCompletion(typing: Typing, write: (typing: Typing) => void) {
  const { text } = typing
  const id = useId()
  const [place, setPlace] = useState({ text, index: 0, isClosed: false })
  const [commands, paths] = [useCommands(typing), usePaths(typing)]
  const { index, isClosed } = place.text === text ? place : { index: 0, isClosed: false }
  const { label, entries = [], note } = (!isClosed && (commands ?? paths)) || {}
  const current = entries[index] ?? entries[0]
  const activeId = current && `${id}-${entries.indexOf(current)}`
  useLayoutEffect(() => {
    if (activeId) document.getElementById(activeId)?.scrollIntoView({ block: 'nearest' })
  }, [activeId])

  /** Whether the key was the list's. Enter on a whole name is not: it sends. */
  function takes({ key, shiftKey }: KeyboardEvent): boolean {
    if (shiftKey || !(current || note)) return false
    const step = { ArrowDown: 1, ArrowUp: entries.length - 1 }[key]
    if (key === 'Escape') setPlace({ text, index, isClosed: true })
    else if (!current) return false
    else if (step !== undefined)
      setPlace({ text, index: (index + step) % entries.length, isClosed })
    else if (key === 'Tab' || (key === 'Enter' && !current.isTyped)) write(current.completed)
    else return false
    return true
  }

  const list = (current || note) && (
    <div class="tl-menu" tabIndex={-1}>
      {current && (
        <div id={id} role="listbox" aria-label={label}>
          {entries.map((entry, at) => (
            <button
              type="button"
              id={`${id}-${at}`}
              class="tl-entry"
              role="option"
              tabIndex={-1}
              aria-selected={entry === current}
              onMouseDown={event => event.preventDefault()}
              onClick={() => write(entry.completed)}
            >
              <b>
                {escapeControls(entry.name)} <small>{escapeControls(entry.hint ?? '')}</small>
              </b>
              {entry.description && (
                <span class="tl-muted tl-cut">{escapeControls(entry.description)}</span>
              )}
            </button>
          ))}
        </div>
      )}
      {note && (
        <p role="status" class="tl-menu-note tl-muted">
          {escapeControls(note)}
        </p>
      )}
    </div>
  )
  return {
    list,
    takes,
    aria: { 'aria-controls': current && id, 'aria-activedescendant': activeId },
  }
}
