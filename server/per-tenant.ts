import { scheduledTenant } from 'taploop/kit'

/** Gives a function that runs each tenant's work in order, `atOnce` at a time. No tenant, no limit. */
export function perTenant(atOnce: number): <Value>(work: () => Promise<Value>) => Promise<Value> {
  const tenants = new Map<string, { running: number; readonly waiting: (() => void)[] }>()
  return async work => {
    const tenant = scheduledTenant()
    if (!tenant) return work()
    const own = tenants.get(tenant) ?? { running: 0, waiting: [] }
    tenants.set(tenant, own)
    if (own.running < atOnce) own.running++
    else await new Promise<void>(resume => own.waiting.push(resume))
    try {
      return await work()
    } finally {
      const next = own.waiting.shift()
      if (next) next()
      else if (--own.running === 0) tenants.delete(tenant)
    }
  }
}
