import { configurable, Models, Permissions, Tools } from 'taploop/kit'
import { webSearchTool } from './tool.ts'

/** The tool `WebSearch`, for as long as the session's model has a provider that searches. */
export const webSearch = configurable<Record<never, never>>({
  name: 'web-search',
  create: () => ({
    // A query can carry data out, so it must have a gate.
    needs: [Tools, Permissions],
    uses: [Models],
    apply({ use, optional }) {
      const models = optional(Models)
      if (!models) return
      use(Tools).register(webSearchTool(models))
      use(Tools).hide(name => name === 'WebSearch' && !models.get()?.webSearch)
    },
  }),
})
