import { configurable, type FileView, FileViews, Permissions, Tools, Workspace } from 'taploop/kit'
import { changeTool, forgetSeen, restoreSeen } from 'taploop/kit/tools'
import { edit } from './edit.ts'
import { readTool } from './read.ts'
import { write } from './write.ts'

/** The tools `Read`, `Write` and `Edit`. */
export const files = configurable<Record<never, never>>({
  name: 'files',
  create: () => ({
    provides: [FileViews],
    needs: [Tools, Workspace, Permissions],
    apply({ hooks, provide, use }) {
      const registry = use(Tools)
      const workspace = use(Workspace)
      const views = new Set<FileView>()
      provide(FileViews, {
        register(view) {
          views.add(view)
          return () => void views.delete(view)
        },
      })

      registry.register(readTool(workspace, views))
      registry.register(changeTool(write, workspace, use(Permissions)))
      registry.register(changeTool(edit, workspace, use(Permissions)))

      hooks.open.tap('files', (log, agent) => restoreSeen(log.entries, agent))
      hooks.restore.tap('files', forgetSeen)
    },
  }),
})
