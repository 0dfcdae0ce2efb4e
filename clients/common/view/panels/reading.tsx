import { useLayoutEffect, useState } from 'preact/hooks'
import type { SessionEvent } from 'taploop'
import { callList, type ItemOf, type ListAction } from '../../actions.ts'
import type { PanelSession } from '../types.ts'

/** The list that an action gives, asked for again after each such event. Empty if it is refused. */
export function useList<Name extends ListAction>(
  session: PanelSession,
  action: Name,
  ...after: SessionEvent['type'][]
) {
  const [list, setList] = useState<readonly ItemOf<Name>[]>()
  useLayoutEffect(() => {
    let latest = 0
    async function read(): Promise<void> {
      const mine = ++latest
      const answer = await callList(session, action).catch(() => undefined)
      if (mine === latest) setList(before => answer ?? before ?? [])
    }
    const off = session.on(({ type }) => {
      if (after.includes(type) || type === 'stream.reset') void read()
    })
    void read()
    return off
  }, [session])
  return list
}
