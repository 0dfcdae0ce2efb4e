import { configurable, Permissions, Tools, Workspace } from 'taploop/kit'
import { globTool } from './glob.ts'
import { grepTool } from './grep.ts'

/** The tools `Glob` and `Grep`, on ripgrep. */
export const search = configurable<Record<never, never>>({
  name: 'search',
  create: () => ({
    needs: [Tools, Workspace, Permissions],
    apply({ use }) {
      use(Tools).register(globTool(use(Workspace), use(Permissions)))
      use(Tools).register(grepTool(use(Workspace), use(Permissions)))
    },
  }),
})
