import { configurable, FileViews, Permissions, Tools, Workspace } from 'taploop/kit'
import { changeTool, useFileServices } from 'taploop/kit/tools'
import { notebookEdit } from './edit.ts'
import { notebookView } from './view.ts'

/** Jupyter notebooks: `Read` shows their cells, and the tool `NotebookEdit` changes one. */
export const notebook = configurable<Record<never, never>>({
  name: 'notebook',
  create: () => ({
    needs: [Tools, Workspace, Permissions],
    uses: [FileViews],
    tools: [changeTool(notebookEdit)],
    apply(context) {
      useFileServices(context)
      context.optional(FileViews)?.register(notebookView)
    },
  }),
})
