// /handoff GOAL has the model brief its successor, lets the person edit that, and starts afresh.
import { callsOf, definePlugin, type Message, TaploopError, textOf } from 'taploop'
import { Commands, sentMessages, Ui } from 'taploop/kit'

const instructions = `You get a goal, and the record of a conversation as JSON. Write a task for a
colleague who will see nothing else: the goal, what has been decided or found out, and the files
that matter. Reply with that task alone.`

/** Results are left out: they are most of the size, and can be fetched again. */
function recordOf(message: Message) {
  if (message.role === 'tool') return []
  const from = (message.role === 'user' && message.source) || message.role
  const calls = callsOf(message).map(({ name, input }) => ({ name, input }))
  return { from, text: textOf(message), calls }
}

/** A model wrote it, so `literal` keeps an `@path` in it from attaching a file. */
const userMessage = (text: string) =>
  ({ role: 'user', content: [{ type: 'text', text, literal: true }] }) as const

export default definePlugin({
  name: 'handoff',
  needs: [Commands, Ui],
  apply({ use }) {
    use(Commands).register({
      name: 'handoff',
      description: 'Start afresh, with only what a goal needs.',
      access: 'use',
      argumentHint: 'GOAL',
      async run(goal, agent) {
        if (!goal) throw new TaploopError('invalid_input', 'Name a goal: /handoff add tests.')
        if (agent.messages.length === 0) return 'There is nothing to hand off.'
        const record = sentMessages(agent).flatMap(recordOf)
        const messages = [userMessage(JSON.stringify({ goal, record }))]
        const reply = await agent.ask({ system: [instructions], tools: [], messages }, 'handoff')
        const task = await use(Ui).input({ message: 'Start with this?', initial: textOf(reply) })
        if (!task?.trim()) return 'The conversation stays as it is.'

        const end = agent.messages.length
        await agent.append({ type: 'splice', start: 0, end, messages: [], reason: 'clear' })
        // With a new message and no words for the person, the model answers.
        await agent.append({ type: 'message', message: userMessage(task) })
        return undefined
      },
    })
  },
})
