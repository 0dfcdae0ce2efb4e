import type { ComponentChildren } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { Brand, Problem } from './parts.tsx'
import { useWork } from './server.tsx'

/** A menu beside a page. At phone width, a button shows one or the other. */
export function Frame(props: {
  readonly title: string
  /** Takes the title's place on the page. */
  readonly heading?: ComponentChildren
  /** How many things wait for the person. */
  readonly waiting?: number
  readonly who: string
  readonly menu: ComponentChildren
  readonly tools?: ComponentChildren
  readonly children: ComponentChildren
  logOut(): Promise<unknown>
}) {
  const { title, waiting = 0 } = props
  const [isOpen, setOpen] = useState(false)
  const toggle = useRef<HTMLButtonElement>(null)
  const { error, run } = useWork()
  useLayoutEffect(() => {
    document.title = `${waiting > 0 ? `(${waiting}) ` : ''}${title} · Taploop`
  }, [title, waiting])
  function close(): void {
    if (isOpen) toggle.current?.focus()
    setOpen(false)
  }
  return (
    <div class={isOpen ? 'web-frame web-is-open' : 'web-frame'}>
      <header>
        <button
          ref={toggle}
          type="button"
          class="tl-button web-toggle"
          aria-expanded={isOpen}
          aria-controls="menu"
          onClick={() => setOpen(!isOpen)}
        >
          Menu{' '}
          {waiting > 0 && (
            <span class="tl-badge web-waiting">
              {waiting}
              <span class="tl-hidden"> waiting</span>
            </span>
          )}
        </button>
        {props.heading || (
          <h1 class="tl-cut">
            <bdi>{title}</bdi>
          </h1>
        )}
        {props.tools}
      </header>
      <nav id="menu" aria-label="Menu" onKeyDown={event => event.key === 'Escape' && close()}>
        <Brand />
        {/* biome-ignore lint/a11y: It hears of the clicks on its links and buttons, also by key. */}
        <div
          class="web-menu"
          onClick={({ target }) => (target as Element).closest('a, button') && close()}
        >
          {props.menu}
        </div>
        <Problem error={error} />
        <footer class="tl-row">
          <span class="tl-cut tl-spacer tl-muted">{props.who}</span>
          <button type="button" class="tl-quiet" onClick={() => run(props.logOut)}>
            Log out
          </button>
        </footer>
      </nav>
      <main>{props.children}</main>
    </div>
  )
}
