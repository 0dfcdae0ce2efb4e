import { useLayoutEffect, useRef, useState } from 'preact/hooks'

/**
 * Keeps a box scrolled to its end as its one child grows, until the person scrolls up or opens
 * something in it.
 */
export function useFollowing<Box extends HTMLElement>() {
  const box = useRef<Box>(null)
  const seen = useRef({ follows: true, top: 0 }).current
  const [isFollowing, setFollowing] = useState(true)

  function settle(element: Box, mayScroll: boolean): void {
    const isAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 2
    if (isAtEnd) seen.follows = true
    else if (element.scrollTop < seen.top - 1) seen.follows = false
    if (seen.follows && mayScroll) element.scrollTop = element.scrollHeight
    seen.top = element.scrollTop
    // The browser's own anchoring would look like a scroll upwards.
    element.style.overflowAnchor = seen.follows ? 'none' : 'auto'
    setFollowing(seen.follows)
  }

  useLayoutEffect(() => {
    const element = box.current
    if (!element) return
    const observer = new ResizeObserver(() => settle(element, true))
    for (const each of [element, ...element.children]) observer.observe(each)
    element.addEventListener('scroll', () => settle(element, false))
    element.addEventListener('click', ({ target }) => {
      if ((target as Element).closest('[aria-expanded]')) seen.follows = false
    })
    return () => observer.disconnect()
  }, [])

  function toEnd(): void {
    Object.assign(seen, { follows: true, top: 0 })
    if (box.current) settle(box.current, true)
  }
  return { box, isFollowing, toEnd }
}
