import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { Grant } from 'taploop/plugins'
import { describeGrant } from '../../wording/index.ts'
import { useStore } from '../parts/context.tsx'
import { Icon } from '../parts/icon.tsx'
import { useList } from './reading.tsx'

/** What "Always allow" has allowed, each with a way to take that back. */
export function GrantPanel({ close }: { close(): void }) {
  const store = useStore()
  // No event tells of a grant, so it reads them after whatever may have changed one.
  const listed = useList(store.session, 'grant.list', 'tool.started', 'turn.ended')
  const [revoked, setRevoked] = useState<readonly Grant[]>([])
  const grants = listed?.filter(grant => !revoked.includes(grant))
  const closer = useRef<HTMLButtonElement>(null)
  const focus = () => closer.current?.focus()
  useLayoutEffect(focus, [])
  async function revoke(grant: Grant): Promise<void> {
    await store.session.call('grant.revoke', grant)
    setRevoked(before => [...before, grant])
    focus()
  }
  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== 'Escape') return
    event.preventDefault()
    close()
  }
  return (
    <section class="tl-panels tl-grants" aria-label="Grants" onKeyDown={onKeyDown}>
      <div class="tl-row">
        <h2 class="tl-spacer">Always allowed</h2>
        <button
          ref={closer}
          type="button"
          class="tl-quiet"
          aria-label="Close grants"
          onClick={close}
        >
          <Icon name="cross" />
        </button>
      </div>
      {grants?.length === 0 && <p class="tl-muted">Nothing. “Always allow” adds a grant.</p>}
      <ul>
        {grants?.map(grant => {
          const words = describeGrant(grant)
          return (
            <li key={words} class="tl-row">
              <span class="tl-spacer">{words}</span>
              <button
                type="button"
                class="tl-quiet"
                aria-label={`Revoke ${words}`}
                onClick={() => store.attempt(() => revoke(grant))}
              >
                Revoke
              </button>
            </li>
          )
        })}
      </ul>
    </section>
  )
}
