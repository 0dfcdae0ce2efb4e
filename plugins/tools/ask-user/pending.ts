import type { Agent } from 'taploop'
import {
  type AskedQuestions,
  Pending,
  type PendingOptions,
  type QuestionResponse,
} from 'taploop/kit'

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

const newPending = (): Pending<AskedQuestions, QuestionResponse> => new Pending(wording)

/** The questions that wait in an agent's session. */
export function pendingQuestions(agent: Agent): ReturnType<typeof newPending> {
  return agent.main.state(newPending)
}
