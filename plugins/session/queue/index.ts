import {
  Commands,
  configurable,
  defineAction,
  defineSessionValue,
  logReader,
  noArguments,
  objectSchema,
  Store,
} from 'taploop/kit'
import { Queue } from './queue.ts'
import { unsettledInput } from './recovery.ts'

/** Options of `queue`. */
export interface QueueOptions {
  /** How many inputs may wait in one session. Default: 100. */
  readonly maxWaiting?: number
}

const queues = defineSessionValue<Queue>()

const actions = [
  defineAction({
    name: 'queue.list',
    description: 'List the input that waits.',
    access: 'read',
    schema: noArguments,
    run: (_args, agent) => queues.of(agent).list(),
  }),
  defineAction({
    name: 'queue.returned',
    description: 'List the input that was handed back, and that no client has acknowledged.',
    access: 'read',
    schema: noArguments,
    run: (_args, agent) => queues.of(agent).returned(),
  }),
  defineAction({
    name: 'queue.acknowledge',
    description: 'Say that input which was handed back is with the person again.',
    access: 'use',
    schema: objectSchema(
      { ids: { type: 'array', items: { type: 'string' }, maxItems: 1000 } },
      'ids',
    ),
    run: ({ ids }, agent) => queues.of(agent).acknowledge(ids),
  }),
  defineAction({
    name: 'queue.resume',
    description: 'Resume delivering input after the queue was paused.',
    access: 'use',
    schema: noArguments,
    run: (_args, agent) => queues.of(agent).resume(),
  }),
  defineAction({
    name: 'queue.remove',
    description: 'Take a waiting input back.',
    access: 'use',
    schema: { ...noArguments, properties: { id: { type: 'string' } }, required: ['id'] },
    run: ({ id }, agent) => queues.of(agent).remove(id),
  }),
]

/** Lets a client send at any time: input waits in order, and joins the turn that is running. */
export const queue = configurable<QueueOptions>({
  name: 'queue',
  properties: { maxWaiting: { type: 'integer', minimum: 0 } },
  create: ({ maxWaiting = 100 }) => ({
    uses: [Commands, Store],
    state: [unsettledInput],
    actions,
    apply(context) {
      const { hooks, optional, agent: main } = context
      const readLog = logReader(context)
      const inputs = queues.set(main, new Queue(main, optional(Commands), maxWaiting, readLog))

      hooks.open.tap('restore', () => inputs.restore())
      hooks.input.tap({ name: 'accept', stage: 'provide' }, input => inputs.accept(input))
      // First, so that the other taps of this step see the input too.
      hooks.beforeStep.tap({ name: 'join', stage: 'first' }, agent =>
        inputs.canJoin(agent) ? inputs.join(agent) : undefined,
      )
      hooks.stopping.tap({ name: 'go-on', stage: 'first' }, (_reply, agent) =>
        inputs.canJoin(agent),
      )
      // On the event, which comes before anybody else can start the next turn.
      hooks.event.tap({ name: 'answer', stage: 'first', types: ['turn.ended'] }, event => {
        if (event.agentId !== main.id) return
        const { type, seq, sessionId, agentId, turnId, ...result } = event
        inputs.turnEnded(result)
      })
      hooks.idle.tap({ name: 'next', stage: 'first' }, () => inputs.startTurn())
    },
  }),
})
