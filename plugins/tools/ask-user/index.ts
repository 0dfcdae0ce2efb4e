import { configurable, Tools } from 'taploop/kit'
import { questionActions } from './actions.ts'
import { askTool } from './tool.ts'

/** The tool `AskUserQuestion`, for sessions in which somebody can answer. */
export const askUser = configurable<Record<never, never>>({
  name: 'ask-user',
  create: () => ({
    needs: [Tools],
    actions: questionActions,
    apply({ use, session }) {
      if (session.interactive) use(Tools).register(askTool)
    },
  }),
})
