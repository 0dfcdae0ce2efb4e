import { addActions, type Command, Commands, configurable, noArguments } from 'taploop/kit'
import { Registry } from './registry.ts'

const oneText = { ...noArguments, properties: { text: { type: 'string' } }, required: ['text'] }

const clear: Command = {
  name: 'clear',
  description: 'Forget the conversation. Its log stays.',
  access: 'use',
  noArguments: true,
  async run(_args, agent) {
    const end = agent.messages.length
    await agent.append({ type: 'splice', start: 0, end, messages: [], reason: 'clear' })
    return 'The conversation is cleared.'
  },
}

/** Runs input that starts with `/name` as a command, and adds `/help` and `/clear`. */
export const slashCommands = configurable<Record<never, never>>({
  name: 'slash-commands',
  create: () => ({
    provides: [Commands],
    apply({ hooks, provide }) {
      const commands = new Registry()
      provide(Commands, commands)
      commands.register(clear)
      commands.register({
        name: 'help',
        description: 'List the commands.',
        access: 'read',
        noArguments: true,
        run: () => commands.help,
      })
      addActions(hooks, add => {
        add({
          name: 'command.list',
          description: 'List the slash commands, each with its access.',
          access: 'read',
          schema: noArguments,
          run: () => commands.list(),
        })
        add<{ readonly text: string }>({
          name: 'command.access',
          description: 'Tell the access that sending a text needs, without sending it.',
          access: 'read',
          schema: oneText,
          run: ({ text }) => ({ access: commands.accessOf(text) }),
        })
      })

      // After the queue, which takes all input if it is there.
      hooks.input.tap({ name: 'run', stage: 'last' }, ({ content, signal }, agent) => {
        const run = commands.match(content)
        if (!run) return undefined
        return agent.claim(active => {
          signal.addEventListener('abort', () => active.end({ status: 'interrupted' }))
          return run(active)
        })
      })
    },
  }),
})
