import type { Tenant, TenantLimits } from '../types.ts'

const mebibyte = 1024 * 1024

/** The most that a tenant's `requestBytes` can be. */
export const maxRequestBytes = 32 * mebibyte

/** The limits of a tenant that names none. */
export const defaultLimits: TenantLimits = Object.freeze({
  openSessions: 100,
  storedSessions: 10_000,
  concurrentTurns: 16,
  connections: 100,
  streams: 500,
  requestsInFlight: 256,
  requestsPerSecond: 100,
  requestBytes: 8 * mebibyte,
  historyBytes: 256 * mebibyte,
  journalBytes: 8 * mebibyte,
})

/** A tenant's own limits over the defaults. */
export function limitsOf(tenant: Tenant): TenantLimits {
  return { ...defaultLimits, ...tenant.limits }
}
