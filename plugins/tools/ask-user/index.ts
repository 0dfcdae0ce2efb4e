import type { AskedQuestions, QuestionResponse } from 'taploop/kit'
import { addActions, configurable, Pending, type PendingOptions, Tools } from 'taploop/kit'
import { questionActions } from './actions.ts'
import { askTool } from './tool.ts'

const wording: PendingOptions<AskedQuestions, QuestionResponse> = {
  opened: request => ({ type: 'question.asked', ...request }),
  closed: (id, response) => ({
    type: 'question.resolved',
    id,
    ...(response ?? { outcome: 'cancelled' }),
  }),
  unknown: {
    code: 'unknown_question',
    message: 'No such question is open: it was answered, or its turn ended. See question.list.',
  },
}

/** The tool `AskUserQuestion`, for sessions in which somebody can answer. */
export const askUser = configurable<Record<never, never>>({
  name: 'ask-user',
  create: () => ({
    needs: [Tools],
    apply({ hooks, use, session }) {
      const pending = new Pending(wording)
      if (session.interactive) use(Tools).register(askTool(pending))
      addActions(hooks, questionActions(pending))
    },
  }),
})
