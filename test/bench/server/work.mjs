// What the tenants of the `server` workload do, and how their work is told apart.
import { deltasOf, times } from '../model/work.mjs'

export const sessionsPerTenant = 10
/** The calls of each turn. */
export const steps = { flood: 5, paced: 1 }

/** The time between two deltas of a reply in the paced turn. */
export const paceMs = 200

/** In a tenant's model key, file, prompts and replies. */
export const markerOf = tenant => `mark-${tenant}-`

export const markersIn = text => [...new Set(text.match(/mark-t\d+-/g))]

export const promptOf = (tenant, session, turn) => `${markerOf(tenant)} Task ${turn} of ${session}.`

export const replyOf = (tenant, session, step) =>
  deltasOf(step).map(delta => `${markerOf(tenant)}${session}:${delta}`)

export const turnTextOf = (tenant, session, turn) =>
  times(steps[turn] + 1, step => replyOf(tenant, session, step).join('')).join('')

/** Milliseconds on the machine's monotonic clock, which all its processes share. */
export const now = () => Number(process.hrtime.bigint()) / 1e6
