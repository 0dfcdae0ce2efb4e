import { type Agent, type Output, textOf, textOutput } from 'taploop'
import { agentNameOf, redact, type Tool, type ToolContext } from 'taploop/kit'
import { teams } from './team.ts'
import { overview, shortened } from './wording.ts'

const shownChars = 300

/** The tool `SendMessage`. Without background tasks, a sub-agent that goes on is waited for. */
export function sendMessage(hasTasks: boolean): Tool<Readonly<Record<'to' | 'message', string>>> {
  /** As a call of `Agent`, so that the rules for starting a sub-agent hold for waking one. */
  async function fromMain(to: string, prompt: string, { agent }: ToolContext): Promise<Output> {
    const input = { description: to, resume: to, prompt, run_in_background: hasTasks || undefined }
    const result = await agent.run({ name: 'Agent', input })
    return textOutput(result.status, textOf(result))
  }

  return {
    name: 'SendMessage',
    description:
      'Sends another agent a message, which it reads at its next step. Send only what it needs to go on: no thanks, and no receipts.',
    inputSchema: {
      type: 'object',
      properties: {
        to: { type: 'string', minLength: 1, description: 'A name from TaskList, "main" or "all"' },
        message: { type: 'string', minLength: 1, maxLength: 20_000 },
      },
      required: ['to', 'message'],
      additionalProperties: false,
    },
    display: { subject: ({ to, message }) => `${to}: ${message}` },
    operations: () => [],
    async run({ to, message }, context) {
      if (message.trim() === '') throw new Error('The message is empty.')
      const { agent } = context
      const team = teams.of(agent)
      const { name: from, running } = team.actor(agent)
      const isForAll = to.toLowerCase() === 'all'
      const others = ['main', ...running].filter(name => name !== from)
      const names = isForAll ? others : [team.messages.find(to)]
      if (names.length === 0) throw new Error('No other agent is at work.')
      const outputs: Output[] = []
      for (const name of names)
        outputs.push(
          from === 'main' && name !== from
            ? await fromMain(name, message, context)
            : textOutput('ok', await team.messages.send(name, message, context)),
        )
      // Clients show the main agent's call itself.
      if (from !== 'main')
        team.ui?.notify(
          `${from} → ${isForAll ? 'all' : names[0]}: ${shortened(redact(agent, message), shownChars)}`,
        )
      const failed = outputs.find(({ status }) => status !== 'ok')
      return textOutput(failed?.status ?? 'ok', outputs.map(textOf).join('\n'))
    },
  }
}

export const wait: Tool = {
  name: 'Wait',
  description:
    'Waits for a message from another agent. For the main agent, also until a sub-agent ends. Use it in place of polling.',
  inputSchema: { type: 'object', properties: {}, additionalProperties: false },
  display: { kind: 'think', subject: () => 'for the other agents' },
  operations: () => [],
  async run(_input, { agent }) {
    const team = teams.of(agent)
    if ((await team.wait(agent)) === 'deadlock') return deadlocked(agent)
    if (!team.hasNews(agent)) return 'The wait was cut short. Nothing has come.'
    // The number tells one wait from the next, so that patience is not taken for a loop.
    return `Something has come, and follows. It ends wait number ${++agent.state(waits).count}.`
  },
}

const waits = (): { count: number } => ({ count: 0 })

/** What an agent is told when nothing that it waits for can come. */
export function deadlocked(agent: Agent): Output {
  const { tasks, messages } = teams.of(agent)
  const advice =
    agentNameOf(agent) === 'main'
      ? 'Message or resume an agent, free a task, wait for a command with TaskOutput, or tell the user'
      : 'Do what you can without the others, or finish and say in your last message what you need'
  const text = `Nothing will come: every other agent has ended, or waits too. ${advice}. If you only wait again, you will be stopped.`
  return textOutput('error', `${text}\n${overview(tasks, messages.agents())}`)
}
