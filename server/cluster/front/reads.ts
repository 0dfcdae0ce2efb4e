import { hosting } from 'taploop/server'

/**
 * Runs the current tenant's reads a few at a time. Hundreds of its streams or waits can wake at
 * once, and its requests would queue behind them all, each for a large row.
 */
export const limitedRead = hosting.perTenant(4)
