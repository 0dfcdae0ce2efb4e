import { useLayoutEffect, useState } from 'preact/hooks'
import type { SessionEvent } from 'taploop'
import type { PanelSession } from '../types.ts'

/** The list that an action gives, asked for again after each such event. Empty if it is refused. */
export function useList<T>(session: PanelSession, action: string, after: SessionEvent['type']) {
  const [list, setList] = useState<readonly T[]>()
  useLayoutEffect(() => {
    let latest = 0
    async function read(): Promise<void> {
      const mine = ++latest
      const answer = await session.call(action).catch(() => undefined)
      if (mine === latest) setList(before => (answer as readonly T[] | undefined) ?? before ?? [])
    }
    const off = session.on(({ type }) => {
      if (type === after || type === 'stream.reset') void read()
    })
    void read()
    return off
  }, [session])
  return list
}
