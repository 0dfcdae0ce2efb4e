import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { escapeControls } from '../../wording/index.ts'
import { Icon } from './icon.tsx'

/** One entry of a picker. */
export interface Choice {
  readonly value: string
  readonly label: string
  readonly detail: string
}

interface Props {
  readonly name: string
  readonly shown: string
  readonly value: string
  readonly tone?: string
  choices(): Promise<readonly Choice[]> | readonly Choice[]
  onPick(value: string): void
  /** A last entry, which is no choice. */
  readonly more?: Omit<Choice, 'value'> & { run(): void }
}

/** A menu. Unlike a `select`, it picks nothing while the arrow keys pass over its entries. */
export function Picker({ name, shown, value, tone = '', choices, onPick, more }: Props) {
  const [open, setOpen] = useState<readonly Choice[]>()
  const button = useRef<HTMLButtonElement>(null)
  const menu = useRef<HTMLDivElement>(null)
  const entries = () => [...(menu.current?.querySelectorAll('button') ?? [])]
  useLayoutEffect(() => {
    const index = open?.findIndex(choice => choice.value === value) ?? 0
    entries()[Math.max(0, index)]?.focus()
  }, [open])

  function close(): void {
    button.current?.focus()
    setOpen(undefined)
  }
  function onKeyDown(event: KeyboardEvent): void {
    const all = entries()
    const at = all.indexOf(event.target as HTMLButtonElement)
    const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 }[event.key]
    if (event.key === 'Escape') close()
    else if (to === undefined) return
    else all.at(to % all.length)?.focus()
    event.preventDefault()
  }
  async function toggle(): Promise<void> {
    const all = open ? [] : await choices()
    setOpen(all.length > 0 ? all : undefined)
  }
  return (
    <div
      class="tl-picker"
      onFocusOut={({ currentTarget, relatedTarget }) =>
        currentTarget.contains(relatedTarget as Node | null) || setOpen(undefined)
      }
    >
      <button
        type="button"
        ref={button}
        class={`tl-quiet ${tone}`}
        aria-label={`${name}: ${escapeControls(shown)}`}
        aria-haspopup="menu"
        aria-expanded={Boolean(open)}
        onClick={toggle}
      >
        <span class="tl-cut">{escapeControls(shown)}</span>
        <Icon name="right" />
      </button>
      {open && (
        <div ref={menu} class="tl-menu" role="menu" aria-label={name} onKeyDown={onKeyDown}>
          {open.map(choice => (
            <button
              type="button"
              role="menuitemradio"
              class="tl-entry"
              tabIndex={-1}
              aria-checked={choice.value === value}
              onMouseDown={event => event.preventDefault()}
              onClick={() => {
                close()
                onPick(choice.value)
              }}
            >
              <b>{escapeControls(choice.label)}</b>
              <span class="tl-muted">{escapeControls(choice.detail)}</span>
              {choice.value === value && <Icon name="check" />}
            </button>
          ))}
          {more && (
            <button
              type="button"
              role="menuitem"
              class="tl-entry"
              tabIndex={-1}
              onMouseDown={event => event.preventDefault()}
              onClick={() => {
                close()
                more.run()
              }}
            >
              <b>{more.label}</b>
              <span class="tl-muted">{more.detail}</span>
            </button>
          )}
        </div>
      )}
    </div>
  )
}
