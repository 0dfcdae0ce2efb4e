import { type Hooks, type JsonObject, TaploopError } from 'taploop'
import type { ModeControl } from 'taploop/kit'
import {
  addActions,
  noArguments,
  Pending,
  type PendingOptions,
  type PlanAnswer,
  type PlanProposal,
  type PlanResponse,
} from 'taploop/kit'

/** One session's plans that wait for a person. */
export type Proposals = Pending<PlanProposal, PlanAnswer>

const responseSchema: JsonObject = {
  type: 'object',
  properties: {
    id: { type: 'string' },
    decision: { enum: ['accept', 'revise', 'reject'] },
    mode: { enum: ['default', 'accept-edits', 'auto', 'bypass'] },
    feedback: { type: 'string' },
  },
  required: ['id', 'decision'],
  additionalProperties: false,
}

const wording: PendingOptions<PlanProposal, PlanAnswer> = {
  opened: request => ({ type: 'plan.proposed', ...request }),
  closed: (id, answer) => ({
    type: 'plan.resolved',
    id,
    ...(answer ?? { decision: 'cancelled' }),
  }),
  unknown: {
    code: 'unknown_plan',
    message: 'No such plan is pending: it was answered, or its turn ended. See plan.list.',
  },
}

/** Holds a session's proposals, and adds the actions that list and answer them. */
export function addProposals(hooks: Hooks, modes: ModeControl): Proposals {
  const proposals: Proposals = new Pending(wording)

  addActions(hooks, add => {
    add({
      name: 'plan.list',
      description: 'List the plans that wait for an answer.',
      access: 'read',
      schema: noArguments,
      run: () => proposals.list(),
    })
    add<PlanResponse>({
      name: 'plan.respond',
      description: 'Accept, revise or reject a plan. Accepting into a wider mode is `admin`.',
      access: ({ id, decision, mode }) =>
        decision !== 'accept' || modes.widens?.(mode ?? proposals.get(id).mode) === false
          ? 'use'
          : 'admin',
      schema: responseSchema,
      run({ id, decision, mode, ...words }) {
        if (decision === 'revise' && !words.feedback?.trim())
          throw new TaploopError('invalid_arguments', 'To revise, give "feedback" for the model.')
        if (decision !== 'accept') {
          if (mode) throw new TaploopError('invalid_arguments', '"mode" goes only with "accept".')
          return proposals.answer(id, { decision, ...words })
        }
        const proposed = proposals.get(id).mode
        // First, so that a mode that is refused leaves the plan open.
        const stored = modes.set(mode ?? proposed)
        proposals.answer(id, { decision, mode: mode ?? proposed, ...words })
        return stored
      },
    })
  })
  return proposals
}
