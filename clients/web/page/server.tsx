import { useCallback, useEffect, useRef, useState } from 'preact/hooks'
import type { JsonObject } from 'taploop'

/** The half of the interface that a login is for. */
export type Realm = 'user' | 'operator'

/** Has the event `ended` when the server no longer knows a login. */
export const logins = new EventTarget()
/** Has the event `answered` whenever the server has been reached. */
const network = new EventTarget()

/** Asks the server. Its errors keep their `code`, and any other is `unreachable`. */
export async function ask<Value>(
  realm: Realm,
  name: string,
  args: JsonObject = {},
): Promise<Value> {
  const item = `taploop-login-${realm}`
  const half = localStorage.getItem(item) ?? ''
  const headers = { 'content-type': 'application/json', 'taploop-login': half }
  const body = JSON.stringify(args)
  const { result, error } = await fetch(`web/${realm}/${name}`, { method: 'POST', headers, body })
    .then(response => response.json())
    .catch(() => ({ error: { code: 'unreachable', message: 'The server cannot be reached.' } }))
  if (error?.code !== 'unreachable') network.dispatchEvent(new Event('answered'))
  if (!error && name === 'login') localStorage.setItem(item, result)
  if (!error && name === 'logout') localStorage.removeItem(item)
  if (!error) return result
  if (error.code === 'unauthenticated' && name !== 'login') logins.dispatchEvent(new Event('ended'))
  throw Object.assign(new Error(error.message), { code: error.code })
}

/** A request with no answer after this long is taken to be lost. */
const lostMs = 60_000

/** An answer that is asked for again and again. Through a failure, the last one stays. */
export function useAnswer<Value>(
  realm: Realm,
  name: string,
  everyMs: number,
  args?: JsonObject,
  { whileHidden = false } = {},
) {
  const [state, setState] = useState<{ value?: Value; error?: Error & { code?: string } }>({})
  const asked = useRef(0)
  /** When the request that is still open was made. */
  const openSince = useRef(0)
  const reload = useCallback(async () => {
    const own = ++asked.current
    openSince.current = Date.now()
    const outcome = await ask<Value>(realm, name, args).then(
      value => ({ value, error: undefined }),
      error => ({ error }),
    )
    if (own !== asked.current) return
    openSince.current = 0
    setState(before => ({ ...before, ...outcome }))
  }, [realm, name, JSON.stringify(args)])
  useEffect(() => {
    // A new request takes the place of the open one, so a slow answer would never be shown.
    const ifSeen = () =>
      (document.hidden && !whileHidden) || Date.now() - openSince.current < lostMs || reload()
    const timer = setInterval(ifSeen, everyMs)
    document.addEventListener('visibilitychange', ifSeen)
    void reload()
    return () => {
      clearInterval(timer)
      document.removeEventListener('visibilitychange', ifSeen)
    }
  }, [reload, everyMs])
  return { ...state, reload }
}

/** Runs one thing at a time for the person, and keeps why the last one failed while that holds. */
export function useWork(after?: () => unknown) {
  const [error, setError] = useState<Error & { code?: string }>()
  const isBusy = useRef(false)
  const clear = () => setError(undefined)
  useEffect(() => {
    if (!error) return
    const listening = new AbortController()
    addEventListener('hashchange', clear, { signal: listening.signal })
    if (error.code === 'unreachable')
      network.addEventListener('answered', clear, { signal: listening.signal })
    return () => listening.abort()
  }, [error])
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (isBusy.current) return
    isBusy.current = true
    setError(undefined)
    await work().catch(setError)
    isBusy.current = false
    await after?.()
  }
  return { error, run, clear }
}
