import {
  addActions,
  type Command,
  Commands,
  configurable,
  Models,
  Permissions,
  Tools,
} from 'taploop/kit'
import { accepted, lastKept, restorePlan } from './accepted.ts'
import { planActions } from './proposals.ts'
import { planSession } from './session.ts'
import { planTool } from './tool.ts'

const planCommand: Command = {
  name: 'plan',
  description: 'Only read, until you accept a plan.',
  access: 'use',
  argumentHint: '[task]',
  async run(text, agent, content) {
    await planSession.of(agent).modes.set('plan')
    if (text === '') return 'Plan mode is on: the agent only reads until you accept a plan.'
    await agent.append({ type: 'message', message: { role: 'user', content } })
    return undefined
  },
}

/** Adds `ExitPlanMode` and `/plan`: the agent presents a plan, and goes on once it is accepted. */
export const planMode = configurable<Record<never, never>>({
  name: 'plan-mode',
  create: () => ({
    needs: [Tools, Permissions],
    uses: [Commands, Models],
    state: [accepted, lastKept],
    apply({ hooks, session: { interactive }, agent, use, optional }) {
      const { modes } = use(Permissions)
      // A gate without modes would not hold the agent to reading, so nothing may suggest it does.
      if (!modes) return
      planSession.set(agent, { interactive, modes, models: optional(Models) })
      use(Tools).register(planTool)
      optional(Commands)?.register(planCommand)
      addActions(hooks, planActions)
      hooks.restore.tap('accepted', restorePlan)
    },
  }),
})
