import type { Message } from 'taploop'
import { type Command, fixedTokens, messagesTokens, promptTokens, sentMessages } from 'taploop/kit'
import { grouped } from './limits.ts'
import { budgets } from './usage.ts'

function kindOf(message: Message): string {
  if (message.role !== 'user') return message.role === 'tool' ? 'Tool results' : 'Replies and calls'
  return message.source ? 'Notes and attachments' : 'Your messages'
}

/** `/context`. */
export const contextCommand: Command = {
  name: 'context',
  description: "Show what fills the model's context.",
  access: 'read',
  noArguments: true,
  replaceable: true,
  async run(_args, agent) {
    const { models, fixed, tools: registry } = budgets.of(agent)
    const messages = sentMessages(agent)
    const { system, tools } = fixed ?? { system: [], tools: registry?.specsFor(agent) ?? [] }
    const parts = new Map([
      ['System prompt', fixedTokens({ system, tools: [] })],
      [`Tools (${tools.length})`, fixedTokens({ system: [], tools })],
    ])
    if (!fixed) parts.delete('System prompt')
    for (const message of messages)
      parts.set(kindOf(message), (parts.get(kindOf(message)) ?? 0) + messagesTokens([message]))
    // The server counts only the whole, so the estimates are scaled to add up to that.
    const total = promptTokens({ system, tools, messages })
    const scale = fixed ? total / ([...parts.values()].reduce((sum, each) => sum + each) || 1) : 1
    const window = models?.get() && (await models.contextWindow(undefined, agent.signal))
    const row = (name: string, tokens: number): string => {
      const share = `${Math.round((100 * tokens) / (window || total || 1))}%`
      return `  ${name.padEnd(21)}${grouped(Math.round(tokens)).padStart(9)}${share.padStart(5)}`
    }
    const masked = messagesTokens(agent.messages) - messagesTokens(messages)
    return [
      `Context: ${grouped(total)}${window ? ` of ${grouped(window)}` : ''} tokens. The parts are estimates.`,
      ...[...parts].map(([name, tokens]) => row(name, tokens * scale)),
      ...(window ? [row('Free', Math.max(0, window - total))] : []),
      ...(masked > 0
        ? [
            `Old calls that are left out, and can be recalled: ${grouped(Math.round(masked * scale))} tokens.`,
          ]
        : []),
      ...(fixed ? [] : ['The system prompt is listed after the next request.']),
    ].join('\n')
  },
}
