import { TaploopError, type ToolInputs, textOutput } from 'taploop'
import { objectSchema, type Tool } from 'taploop/kit'
import { keepPlan } from './accepted.ts'
import { propose } from './proposals.ts'
import { planSession } from './session.ts'

const inputSchema = objectSchema(
  { plan: { type: 'string', minLength: 1, maxLength: 50_000 } },
  'plan',
)

/** The `ExitPlanMode` tool. It is there in every mode, so that the tool list holds still. */
export const planTool: Tool<ToolInputs['ExitPlanMode']> = {
  name: 'ExitPlanMode',
  description:
    'Only in plan mode: presents your whole plan, in Markdown. If the user accepts it, you may carry it out.',
  inputSchema,
  mainOnly: true,
  staysInContext: true,
  operations: () => [],

  async run({ plan }, { call, agent }) {
    const { interactive, modes } = planSession.of(agent)
    if (modes.current !== 'plan')
      throw new TaploopError('not_planning', 'Plan mode is not on. Go on with the task.')
    if (plan.trim() === '') throw new TaploopError('invalid_input', 'The plan is empty.')
    if (!interactive) {
      const stays = 'Nobody can accept it here, so plan mode stays on.'
      // Options, such as a schema, make demands of the final reply that a plan would not meet.
      const input = agent.messages.findLast(one => one.role === 'user' && !one.source)
      if (input?.role === 'user' && input.options)
        return `Give the plan as your final reply, in the form that was asked for. ${stays}`
      agent.end({ status: 'done', text: plan })
      return `The plan was given as your answer. ${stays}`
    }

    const answer = await propose(agent, call.id, plan)
    const said = answer.feedback?.trim() ? ` They said:\n${answer.feedback}` : ''
    const details = { decision: answer.decision }
    if (answer.decision === 'accept') {
      await keepPlan(agent, plan)
      return { ...textOutput('ok', `The user accepted the plan. Carry it out.${said}`), details }
    }
    if (answer.decision === 'revise') {
      const text = `The user wants the plan changed, and presented again.${said}`
      return { ...textOutput('ok', text), details }
    }
    agent.end({ status: 'refused' })
    return { ...textOutput('denied', `The user rejected the plan.${said}`), details }
  },
}
