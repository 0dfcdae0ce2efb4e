import { useLayoutEffect, useState } from 'preact/hooks'
import { useStore } from './context.tsx'

/** Most commands have ended by then, and the button would only flash. */
const delayMs = 1000

/** Lets a running command go on as a task, if the session can do that. */
export function MoveToBackground({ callId }: { readonly callId: string }) {
  const store = useStore()
  const [isOffered, setOffered] = useState(false)
  useLayoutEffect(() => {
    const timer = setTimeout(async () => {
      const names = (await store.list('action.list')).map(({ name }) => name)
      setOffered(names.includes('shell.background') && names.includes('task.list'))
    }, delayMs)
    return () => clearTimeout(timer)
  }, [])
  if (!isOffered) return null
  return (
    <button
      type="button"
      class="tl-quiet tl-move"
      onClick={() => store.act('shell.background', { callId })}
    >
      Move to background
    </button>
  )
}
