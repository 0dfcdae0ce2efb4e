import { AsyncLocalStorage } from 'node:async_hooks'
import { setImmediate, setTimeout as sleep } from 'node:timers/promises'

// The main thread is the process's, so all engines share this state.

/** How long a tenant keeps the thread before the event loop runs. */
const sliceMs = 5
/** The same for one that has nobody to share it with. Each switch costs time of its own. */
const soleSliceMs = 20
/** How many waiting callers share a slice. What each starts, such as a read, ends outside it. */
const maxCallers = 16
/** A tenant that has worked this lately is expected to work again. */
const activeMs = 5000

const tenants = new AsyncLocalStorage<string>()
/** By tenant, what waits for the thread, in order. */
const queues = new Map<string, (() => void)[]>()
let slice: { readonly tenant: string; readonly end: number } | undefined
const latest = { tenant: '', time: -Infinity, otherTime: -Infinity }

/** Has `work`, and all that it leads to, count as a tenant's in `yieldThread` and `runInThread`. */
export function asTenant<Value>(tenant: string, work: () => Value): Value {
  return tenants.run(tenant, work)
}

/** The name that `asTenant` gave to the running code, or else an empty one. */
export function scheduledTenant(): string {
  return tenants.getStore() ?? ''
}

/**
 * Await this before each piece of synchronous work, and keep the pieces short. Each tenant gets one
 * slice in each pass of the event loop. One that overruns its slice while others are active then
 * waits for as long as it ran. Callers may resume in another order than they called in.
 */
export function yieldThread(tenant: string = scheduledTenant()): Promise<void> | undefined {
  const now = performance.now()
  if (latest.tenant !== tenant) latest.otherTime = latest.time
  latest.tenant = tenant
  latest.time = now
  if (!slice && queues.size === 0 && isAlone(tenant)) {
    const started = { tenant, end: now + soleSliceMs }
    slice = started
    void setImmediate().then(() => endSlice(started))
  }
  if (slice?.tenant === tenant && now < slice.end) return undefined
  return new Promise(resume => {
    const queue = queues.get(tenant)
    if (queue) queue.push(resume)
    else void serve(tenant, [resume])
  })
}

/** Like `items.map(convert)`, with `yieldThread` before every few items. Each must be quick. */
export async function mapYielding<Item, Value>(
  items: readonly Item[],
  convert: (item: Item, index: number) => Value,
): Promise<Value[]> {
  const values: Value[] = []
  for (const [index, item] of items.entries()) {
    if (index % 256 === 0) await yieldThread()
    values.push(convert(item, index))
  }
  return values
}

async function serve(tenant: string, queue: (() => void)[]): Promise<void> {
  queues.set(tenant, queue)
  while (queue.length > 0) {
    // Only what a resumed caller does can run between two immediates that were set together.
    const count = Math.min(queue.length, maxCallers)
    const [before, ...afters] = Array.from({ length: count + 1 }, () => setImmediate())
    await before
    const start = performance.now()
    const started = { tenant, end: start + (isAlone(tenant) ? soleSliceMs : sliceMs) }
    slice = started
    for (const [index, after] of afters.entries()) {
      if (index === 0 || performance.now() < started.end) queue.shift()?.()
      await after
    }
    endSlice(started)
    const ms = performance.now() - start
    if (ms > 2 * sliceMs && !isAlone(tenant)) await sleep(ms)
  }
  queues.delete(tenant)
}

function endSlice(ended: typeof slice): void {
  if (slice === ended) slice = undefined
}

function isAlone(tenant: string): boolean {
  const otherTime = latest.tenant === tenant ? latest.otherTime : latest.time
  return performance.now() - otherTime > activeMs
}
