import { type Message, type SessionContext, textOf } from 'taploop'
import { Settings, Workspace } from 'taploop/kit'
import { joined } from './answer.ts'
import { deliverNotes, keepNote, type Runner } from './runner.ts'

/** How often in a row hooks have kept an agent's latest turn going, since these results. */
const rounds = (): { turnId?: string; count: number; results?: Message } => ({ count: 0 })

/** Stop and SubagentStop. */
export function tapStopping({ hooks, use, optional }: SessionContext, runner: Runner): void {
  const cap = { ...use(Workspace).env, ...optional(Settings)?.env }.CLAUDE_CODE_STOP_HOOK_BLOCK_CAP
  const mostRounds = /^\d+$/.test(cap ?? '') ? Number(cap) || Infinity : 8
  // After every other tap, so that hooks hear only of a turn that would really end.
  hooks.stopping.tap({ name: 'Stop', stage: 'verify' }, async (reply, agent) => {
    const event = agent.parentId ? 'SubagentStop' : 'Stop'
    if (!runner.has(event)) return undefined
    const state = agent.state(rounds)
    if (state.turnId !== agent.turnId) Object.assign(state, { turnId: agent.turnId, count: 0 })
    const fields = { stop_hook_active: state.count > 0, last_assistant_message: textOf(reply) }
    const answers = await runner.fire(event, fields, { agent, signal: agent.signal })

    const stop = joined(answers, 'stop')
    if (stop) agent.emit({ type: 'hook.message', event, text: stop })
    const texts = [joined(answers, 'block'), joined(answers, 'context')]
    if (stop || agent.signal.aborted || !texts.some(Boolean)) return undefined
    // A loop such as "go on until the tests pass" may last as long as the model does something.
    const results = agent.messages.findLast(({ role }) => role === 'tool')
    if (results !== state.results) Object.assign(state, { results, count: 0 })
    if (++state.count > mostRounds) {
      const message = `${event} hooks kept the turn going ${mostRounds} times with no tool call, so it ends now. A hook can read stop_hook_active.`
      agent.emit({ type: 'diagnostic', level: 'warning', code: 'hook_limit', message })
      return undefined
    }
    for (const text of texts) keepNote(agent, text)
    await deliverNotes(agent)
    return true
  })
}
