import { useCallback, useEffect, useRef, useState } from 'preact/hooks'
import type { JsonObject } from 'taploop'

/** The half of the interface that a login is for. */
export type Realm = 'user' | 'operator'

/** Has the event `ended` when the server no longer knows a login. */
export const logins = new EventTarget()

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
  if (!error && name === 'login') localStorage.setItem(item, result)
  if (!error && name === 'logout') localStorage.removeItem(item)
  if (!error) return result
  if (error.code === 'unauthenticated' && name !== 'login') logins.dispatchEvent(new Event('ended'))
  throw Object.assign(new Error(error.message), { code: error.code })
}

/** An answer that is asked for again and again. Through a failure, the last one stays. */
export function useAnswer<Value>(realm: Realm, name: string, everyMs: number, args?: JsonObject) {
  const [state, setState] = useState<{ value?: Value; error?: Error & { code?: string } }>({})
  const asked = useRef(0)
  const reload = useCallback(async () => {
    const own = ++asked.current
    const outcome = await ask<Value>(realm, name, args).then(
      value => ({ value, error: undefined }),
      error => ({ error }),
    )
    if (own === asked.current) setState(before => ({ ...before, ...outcome }))
  }, [realm, name, JSON.stringify(args)])
  useEffect(() => {
    const ifSeen = () => document.hidden || reload()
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

/** Runs one thing at a time for the person, and keeps why the last one failed. */
export function useWork(after?: () => unknown) {
  const [error, setError] = useState<Error>()
  const isBusy = useRef(false)
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (isBusy.current) return
    isBusy.current = true
    setError(undefined)
    await work().catch(setError)
    isBusy.current = false
    await after?.()
  }
  return { error, run }
}
