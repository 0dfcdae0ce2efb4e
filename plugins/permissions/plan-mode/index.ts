import { Commands, configurable, Models, Permissions, Tools } from 'taploop/kit'
import { keepAccepted } from './accepted.ts'
import { addProposals } from './proposals.ts'
import { planTool } from './tool.ts'

/** Adds `ExitPlanMode` and `/plan`: the agent presents a plan, and goes on once it is accepted. */
export const planMode = configurable<Record<never, never>>({
  name: 'plan-mode',
  create: () => ({
    needs: [Tools, Permissions],
    uses: [Commands, Models],
    apply(context) {
      const { hooks, session, use, optional } = context
      const { modes } = use(Permissions)
      // A gate without modes would not hold the agent to reading, so nothing may suggest it does.
      if (!modes) return

      const proposals = addProposals(hooks, modes)
      const keep = keepAccepted(context, modes)
      use(Tools).register(planTool({ interactive: session.interactive, modes, proposals, keep }))

      optional(Commands)?.register({
        name: 'plan',
        description: 'Only read, until you accept a plan.',
        access: 'use',
        argumentHint: '[task]',
        async run(text, agent, content) {
          await modes.set('plan')
          if (text === '') return 'Plan mode is on: the agent only reads until you accept a plan.'
          await agent.append({ type: 'message', message: { role: 'user', content } })
          return undefined
        },
      })
    },
  }),
})
