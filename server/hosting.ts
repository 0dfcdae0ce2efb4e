// What `taploop-cluster` shares with the server's own `SessionHost`. It may change in any release.

export { liesIn } from 'taploop/kit/workspace'
export { callLost, draining, limitReached, unauthenticated, unknownSession } from './errors.ts'
export { chooseSandbox } from './local/composition.ts'
export type { Live } from './local/engines.ts'
export { checkFolder, folderIn } from './local/folders.ts'
export { addWeight } from './local/history-limit.ts'
export { Memory, type Resident } from './local/memory.ts'
export { lostTurn, unsent } from './local/sends.ts'
export { weightOf } from './local/weight.ts'
export { type Log, logTo } from './log.ts'
export { settingsOf } from './options.ts'
export { limitsOf } from './tenants/limits.ts'
