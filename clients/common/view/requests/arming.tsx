import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { armingMs } from '../../wording/index.ts'

/**
 * Keeps a press that was meant for something else from answering what has just appeared. Spread
 * `guard` on the element around the answers, and give its component a new key for each request.
 * A change of `place` says that the request has changed or moved, and starts the wait again.
 */
export function useArming(place?: unknown) {
  const [isArmed, show] = useState(false)
  const now = useRef({ isArmed: false, pressedEarly: false }).current

  useLayoutEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined
    function set(value: boolean): void {
      now.isArmed = value
      show(value)
    }
    function restart(): void {
      clearTimeout(timer)
      set(false)
      if (!document.hidden) timer = setTimeout(() => set(true), armingMs)
    }
    function pressed(event: Event): void {
      const isMoving = ['Tab', 'Shift'].includes((event as KeyboardEvent).key)
      now.pressedEarly = !now.isArmed && !isMoving
      if (now.pressedEarly) restart()
    }
    // The click of a press comes in the same task as its release.
    const released = () => setTimeout(() => Object.assign(now, { pressedEarly: false }))
    const listeners = Object.entries({
      pointerdown: pressed,
      keydown: pressed,
      mouseup: released,
      keyup: released,
      visibilitychange: restart,
    })
    for (const [type, listener] of listeners) document.addEventListener(type, listener, true)
    restart()
    return () => {
      clearTimeout(timer)
      for (const [type, listener] of listeners) document.removeEventListener(type, listener, true)
    }
  }, [place])

  function block(event: Event): void {
    event.preventDefault()
    event.stopPropagation()
  }
  const guard = {
    onClickCapture(event: MouseEvent) {
      if (!now.isArmed || now.pressedEarly) block(event)
      // Its release may have gone to another window.
      now.pressedEarly = false
    },
    onKeyDownCapture(event: KeyboardEvent) {
      if (event.key === 'Enter' && (event.repeat || !now.isArmed)) block(event)
    },
  }
  return { isArmed, guard }
}
