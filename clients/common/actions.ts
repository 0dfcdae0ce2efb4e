import { errorInfo } from 'taploop'

/** An action's answer, or `undefined` if no plugin of the session has that action. */
export function unlessAbsent<Answer>(answer: Promise<Answer>): Promise<Answer | undefined> {
  return answer.catch(error => {
    if (errorInfo(error).code !== 'unknown_action') throw error
    return undefined
  })
}
