import { type Message, textOf } from 'taploop'
import { appendNote, configurable, head } from 'taploop/kit'

const source = 'interruptions'
const turnEvents = ['turn.started', 'turn.ended'] as const

const interrupted =
  'The user interrupted this turn. What they asked for is cancelled: do not go on with it unless ' +
  'they ask again.'

/** Adapters join a person's messages that follow each other, so the note says where they part. */
const unanswered = (next: string): string =>
  `The user's new message starts at ${JSON.stringify(head(next, 80))}. The one before it got no ` +
  'reply, since its turn failed or was interrupted. Treat that as cancelled, unless the new ' +
  'message repeats it or asks to go on with it.'

/** After a turn is interrupted, tells the model not to carry on with that request. */
export const interruptions = configurable<Record<never, never>>({
  name: source,
  create: () => ({
    apply(context) {
      const { hooks, agent: main } = context
      /** The last message, and the person's words that awaited a reply, when the turn began. */
      let last: Message | undefined
      let waiting: Message | undefined

      hooks.event.tap({ name: 'interrupted', stage: 'first', types: turnEvents }, event => {
        if (event.agentId !== main.id) return undefined
        if (event.type === 'turn.started') {
          last = main.messages.at(-1)
          waiting = unansweredIn(main.messages)
        }
        if (event.type !== 'turn.ended' || event.status !== 'interrupted') return undefined
        // When the session closes, another process may go on with the turn.
        if (context.signal.aborted) return undefined
        const now = main.messages.at(-1)
        if (now === last || (now?.role === 'assistant' && now.stop !== 'interrupted'))
          return undefined
        return now && !main.busy ? appendNote(main, source, interrupted) : undefined
      })

      // After a crash, a close or a failure, only the next message shows that the person moved on.
      hooks.beforeStep.tap('unanswered', async agent => {
        if (!waiting || agent.id !== main.id) return
        const at = agent.messages.indexOf(waiting)
        waiting = undefined
        if (at < 0) return
        const next = agent.messages.slice(at + 1).find(each => each.role === 'user' && !each.source)
        if (next?.role === 'user') await appendNote(agent, source, unanswered(textOf(next)))
      })
    },
  }),
})

/** The person's latest message, if it has no reply and the model was not told that it is void. */
function unansweredIn(messages: readonly Message[]): Message | undefined {
  const latest = messages.findLast(
    message => message.role !== 'user' || !message.source || message.source === source,
  )
  return latest?.role === 'user' && !latest.source ? latest : undefined
}
