import { TaploopError } from 'taploop'
import { type Command, sentMessages } from 'taploop/kit'
import { pass } from './pass.ts'
import { windowOf } from './settings.ts'
import { beginTurn, failures, stateOf } from './state.ts'

/** `/compact`. It always answers in words, so the model is never set on the restored notes. */
export const compactCommand: Command = {
  name: 'compact',
  description: 'Replace the conversation so far with a summary.',
  access: 'use',
  argumentHint: '[what to keep]',
  async run(args, agent) {
    beginTurn(agent)
    const window = await windowOf(agent, undefined, agent.signal)
    const { refusals } = failures.of(agent)
    const prompt = { ...stateOf(agent).frame, messages: sentMessages(agent) }
    const order = { trigger: 'manual', share: 1, window, focus: args || undefined } as const
    const run = (blanksResults: boolean) => pass(agent, prompt, { ...order, blanksResults })
    // A content filter may refuse every request that holds one result, and does not say which.
    let outcome = await run(refusals > 0)
    if (refusals === 0 && outcome?.report.error?.code === 'bad_request') outcome = await run(true)
    if (!outcome) return 'There is nothing to compact.'

    const { method, before, after, error } = outcome.report
    if (method === 'none' && error)
      throw new TaploopError(error.code, `The conversation is unchanged. ${error.message}`)
    const how = method === 'summary' ? 'Summarised' : 'Truncated'
    const without = outcome.blanks
      ? ' Tool results were left out, since a request was refused.'
      : ''
    return `${how} the conversation, from about ${before} tokens to ${after}.${without}`
  },
}
