import type { ExternalAccess } from 'taploop/marketplace'

/** This process's environment, and the user's own npm settings. */
export const userAccess: ExternalAccess = { env: process.env, npm: 'user' }
