import { setImmediate } from 'node:timers/promises'

/** The most bytes that are read or written on the main thread at once. */
export const smallBytes = 256 * 1024

const sliceMs = 10

/** The event loop is the process's, so every engine draws on the same slice of its time. */
let slice: { readonly start: number; readonly over: Promise<void> } | undefined

/**
 * Makes a short synchronous file call, which costs a fraction of handing it to a thread. Once such
 * calls have gone on for a slice, the event loop runs first, so no walk keeps an interrupt out.
 */
export async function runSyncYielding<Value>(call: () => Value): Promise<Value> {
  while (slice && performance.now() - slice.start > sliceMs) await slice.over
  slice ??= { start: performance.now(), over: setImmediate().then(endSlice) }
  return call()
}

function endSlice(): void {
  slice = undefined
}
