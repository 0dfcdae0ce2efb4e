import { addActions, Commands, configurable, noArguments } from 'taploop/kit'
import { Queue } from './queue.ts'

/** Options of `queue`. */
export interface QueueOptions {
  /** How many inputs may wait in one session. Default: 100. */
  readonly maxWaiting?: number
}

const byId = {
  type: 'object',
  properties: { id: { type: 'string' } },
  required: ['id'],
  additionalProperties: false,
}

/** Lets a client send at any time: input waits in order, and joins the turn that is running. */
export const queue = configurable<QueueOptions>({
  name: 'queue',
  properties: { maxWaiting: { type: 'integer', minimum: 0 } },
  create: ({ maxWaiting = 100 }) => ({
    uses: [Commands],
    apply({ hooks, optional, agent: main }) {
      const inputs = new Queue(main, optional(Commands), maxWaiting)

      hooks.open.tap('restore', ({ entries }) => inputs.restore(entries))
      hooks.input.tap({ name: 'accept', stage: 'provide' }, input => inputs.accept(input))

      // First, so that the other taps of this step see the input too.
      hooks.beforeStep.tap({ name: 'join', stage: 'first' }, async agent => {
        if (inputs.canJoin(agent)) await inputs.join(agent)
      })
      hooks.stopping.tap({ name: 'go-on', stage: 'first' }, (_reply, agent) =>
        inputs.canJoin(agent),
      )
      // On the event, which comes before anybody else can start the next turn.
      hooks.event.tap({ name: 'answer', stage: 'first' }, event => {
        if (event.type !== 'turn.ended' || event.agentId !== main.id) return
        const { type, seq, sessionId, agentId, turnId, ...result } = event
        inputs.turnEnded(result)
      })
      hooks.idle.tap({ name: 'next', stage: 'first' }, () => inputs.startTurn())

      addActions(hooks, add => {
        add({
          name: 'queue.list',
          description: 'List the input that waits.',
          access: 'read',
          schema: noArguments,
          run: () => inputs.list(),
        })
        add({
          name: 'queue.resume',
          description: 'Go on with input that is held.',
          access: 'use',
          schema: noArguments,
          run: () => inputs.resume(),
        })
        add<{ readonly id: string }>({
          name: 'queue.remove',
          description: 'Take a waiting input back.',
          access: 'use',
          schema: byId,
          run: ({ id }) => inputs.remove(id),
        })
      })
    },
  }),
})
