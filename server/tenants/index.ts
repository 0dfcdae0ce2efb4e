// What the command, the operator's pages and the gateway change tenants with.
export * from './change.ts'
export { type Limit, limitTable } from './limits.ts'
export { holdsSecret } from './secrets.ts'
export * from './settings.ts'
