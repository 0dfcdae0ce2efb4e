import { type ActiveAgent, type Agent, type JsonObject, TaploopError } from 'taploop'
import {
  defineAction,
  type Mode,
  type ModeControl,
  noArguments,
  Pending,
  type PendingOptions,
  type PlanAnswer,
  type PlanProposal,
} from 'taploop/kit'
import { planSession } from './session.ts'

const responseSchema: JsonObject = {
  type: 'object',
  properties: {
    id: { type: 'string' },
    decision: { enum: ['accept', 'revise', 'reject'] },
    mode: { enum: ['default', 'accept-edits', 'sandboxed', 'auto', 'bypass'] },
    feedback: { type: 'string' },
  },
  required: ['id', 'decision'],
  additionalProperties: false,
}

const wording: PendingOptions<PlanProposal, PlanAnswer> = {
  opened: request => ({ type: 'plan.proposed', ...request }),
  closed: ({ id }, answer) => ({
    type: 'plan.resolved',
    id,
    ...(answer ?? { decision: 'cancelled' }),
  }),
  unknown: {
    code: 'unknown_plan',
    message: 'No such plan is pending: it was answered, or its turn ended. See plan.list.',
  },
}

const newProposals = (): Pending<PlanProposal, PlanAnswer> => new Pending(wording)

/** The plans that wait for a person in an agent's session. */
function proposalsOf(agent: Agent): ReturnType<typeof newProposals> {
  return agent.main.state(newProposals)
}

/** The modes to offer with a plan: the one that planning paused, then `default`, or after that one with edits. */
async function modesOnOffer(modes: ModeControl): Promise<Mode[]> {
  const wanted: Mode[] = [modes.working, modes.working === 'default' ? 'accept-edits' : 'default']
  const checked = await Promise.all(wanted.map(mode => modes.availability?.(mode)))
  return wanted.filter((_, at) => checked[at]?.available !== false)
}

/** Puts a plan to the person, and again whenever the host changes the modes that it may offer. */
export async function propose(
  agent: ActiveAgent,
  callId: string,
  plan: string,
): Promise<PlanAnswer> {
  const { modes } = planSession.of(agent)
  for (;;) {
    const offered = modesOnOffer(modes)
    const outdated = new AbortController()
    const stop = modes.watch?.(async () => {
      if (`${await modesOnOffer(modes)}` !== `${await offered}`) outdated.abort()
    })
    try {
      const signal = AbortSignal.any([agent.signal, outdated.signal])
      const proposal = { callId, plan, modes: await offered, mode: modes.working }
      return await proposalsOf(agent).ask(agent, proposal, signal)
    } catch (error) {
      if (agent.signal.aborted || !outdated.signal.aborted) throw error
    } finally {
      stop?.()
    }
  }
}

const list = defineAction({
  name: 'plan.list',
  description: 'List the plans that wait for an answer.',
  access: 'read',
  schema: noArguments,
  run: (_args, agent) => proposalsOf(agent).list(),
})

const respond = defineAction({
  name: 'plan.respond',
  description: 'Accept, revise or reject a plan. Accepting into a wider mode may need `admin`.',
  access: ({ id, decision, mode }, agent) =>
    decision !== 'accept' ||
    planSession.of(agent).modes.widens?.(mode ?? proposalsOf(agent).get(id).mode) === false
      ? 'use'
      : 'admin',
  schema: responseSchema,
  async run({ id, decision, mode, ...words }, agent) {
    const proposals = proposalsOf(agent)
    if (decision === 'revise' && !words.feedback?.trim())
      throw new TaploopError('invalid_arguments', 'To revise, give "feedback" for the model.')
    if (decision !== 'accept') {
      if (mode) throw new TaploopError('invalid_arguments', '"mode" goes only with "accept".')
      return proposals.answer(id, { decision, ...words })
    }
    const { modes } = planSession.of(agent)
    if ((mode ?? proposals.get(id).mode) === 'sandboxed') await modes.check?.('sandboxed')
    const proposed = proposals.get(id).mode
    // First, so that a mode that is refused leaves the plan open.
    const stored = modes.set(mode ?? proposed)
    proposals.answer(id, { decision, mode: mode ?? proposed, ...words })
    return stored
  },
})

/** What a client can do with plans. */
export const planActions = [list, respond]
