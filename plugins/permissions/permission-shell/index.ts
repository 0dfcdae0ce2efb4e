import { configurable } from 'taploop/kit'
import { permissionLayer } from 'taploop/kit/permissions'
import { judgeShell } from './judge.ts'
import { reviewShell } from './review.ts'

export { judgeShell, reviewShell }

/** Options of `permission-shell`. */
export interface PermissionShellOptions {
  /** Whether a model analyses the lines that would ask. Default: true. */
  readonly analysis?: boolean
}

/**
 * Asks before a shell line runs, unless each of its commands only reads or is allowed. A model
 * then looks at what asks: it may warn, propose a prefix to grant or, in `auto` mode, allow.
 */
export const permissionShell = configurable<PermissionShellOptions>({
  name: 'permission-shell',
  properties: { analysis: { type: 'boolean' } },
  create: ({ analysis = true }) =>
    permissionLayer({
      name: 'permission-shell',
      kind: 'shell',
      judge: judgeShell,
      review: analysis ? reviewShell : undefined,
    }),
})
