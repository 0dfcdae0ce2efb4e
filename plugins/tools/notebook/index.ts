import { configurable, FileViews, Permissions, Tools, Workspace } from 'taploop/kit'
import { changeTool } from 'taploop/kit/tools'
import { notebookEdit } from './edit.ts'
import { notebookView } from './view.ts'

/** Jupyter notebooks: `Read` shows their cells, and the tool `NotebookEdit` changes one. */
export const notebook = configurable<Record<never, never>>({
  name: 'notebook',
  create: () => ({
    needs: [Tools, Workspace, Permissions],
    uses: [FileViews],
    apply({ use, optional }) {
      optional(FileViews)?.register(notebookView)
      use(Tools).register(changeTool(notebookEdit, use(Workspace), use(Permissions)))
    },
  }),
})
