import type { SessionContext } from 'taploop'
import {
  defineSessionValue,
  Permissions,
  type PermissionsService,
  type ToolRegistry,
  Tools,
  Workspace,
  type WorkspaceService,
  withOwnWorkspace,
} from 'taploop/kit'

/** What a tool for files works with. */
export interface FileServices {
  readonly workspace: WorkspaceService
  readonly permissions: PermissionsService
  readonly tools: ToolRegistry
}

/** Those of the session that an agent belongs to. */
export const fileServices = withOwnWorkspace(defineSessionValue<FileServices>())

/** Call this in the `apply` of a plugin whose tools read `fileServices`. */
export function useFileServices({ agent, use }: SessionContext): void {
  fileServices.set(agent, {
    workspace: use(Workspace),
    permissions: use(Permissions),
    tools: use(Tools),
  })
}
