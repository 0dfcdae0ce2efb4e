import { configurable, FileViews, Models, Permissions, Tools, Workspace } from 'taploop/kit'
import {
  batchTool,
  changeTool,
  followEntry,
  forgetReads,
  restoreReads,
  useFileServices,
} from 'taploop/kit/tools'
import { tellChanges } from './changed.ts'
import { edit } from './edit.ts'
import { multiEdit } from './multi-edit.ts'
import { toolsFor } from './patch/offer.ts'
import { applyPatch } from './patch/tool.ts'
import { readTool } from './read.ts'
import { fileViews, ViewRegistry } from './views.ts'
import { write } from './write.ts'

/** The tools `Read`, `Write` and `Edit`, and `MultiEdit` or `apply_patch` for many edits at once. */
export const files = configurable<Record<never, never>>({
  name: 'files',
  create: () => ({
    provides: [FileViews],
    needs: [Tools, Workspace, Permissions],
    uses: [Models],
    tools: [
      readTool,
      changeTool(write),
      changeTool(edit),
      batchTool(multiEdit),
      batchTool(applyPatch),
    ],
    apply(context) {
      const { hooks, agent, provide, use, optional } = context
      useFileServices(context)
      provide(FileViews, fileViews.set(agent, new ViewRegistry()))
      hooks.open.tap('files', restoreReads)
      hooks.restore.tap('files', forgetReads)
      hooks.appended.tap('notes', followEntry)
      hooks.beforeStep.tap('changed', active => tellChanges(active, use(Tools)))
      // Not in `request`: a fallback, or a plugin, may still choose another model after that.
      hooks.model.tap({ name: 'edit-tool', stage: 'outgoing' }, next => request => {
        const tools = toolsFor(optional(Models)?.get(request.model)?.model ?? '', request.tools)
        return next(tools === request.tools ? request : { ...request, tools })
      })
    },
  }),
})
