import type { Call } from 'taploop'

/** When each call's shell began to run, in epoch milliseconds. A sandbox may take long to start. */
export const commandStarts = new WeakMap<Call, number>()
