import { type Json, type JsonObject, messageOf, type SessionContext } from 'taploop'
import { defineState, isObject, Models, Ui, Workspace, withoutTerminalControls } from 'taploop/kit'
import { programOf } from './handler.ts'
import { runProcess } from './process.ts'
import type { Runner } from './runner.ts'
import { privatePath, usageFields } from './transcript.ts'
import type { CommandProgram, Source } from './types.ts'

const seconds = 10
const changes = /^(turn\.ended|usage|model\.changed|mode\.changed)$/

/** What the session has used, for the script to show. */
export const totals = defineState({
  scope: 'session',
  initial: { cost: 0, timeMs: 0 },
  reduce: {
    'budget.used': (sum, { charge, timeMs }) => ({
      cost: sum.cost + (charge?.usage.cost ?? 0),
      timeMs: sum.timeMs + timeMs,
    }),
  },
})

/** A `statusLine`, as settings give it. */
export interface StatusLine extends Source {
  readonly written: Json
}

/** Shows what a command prints in the status line, and runs it again when the session changes. */
export function showStatusLine(context: SessionContext, runner: Runner, line: StatusLine): void {
  const { hooks, agent, session, signal, optional } = context
  const ui = optional(Ui)
  const warn = (code: string, what: string): void => {
    const message = `The statusLine in ${line.origin} ${what}`
    agent.emit({ type: 'diagnostic', level: 'warning', code, message })
  }
  const written = isObject(line.written) ? line.written : { command: line.written }
  let program: CommandProgram
  try {
    const read = programOf(written, [])
    if (read.type !== 'command') throw new Error('Its "type" must be "command"')
    program = read
  } catch (error) {
    warn('hook_skipped', `is skipped: ${messageOf(error)}.`)
    return
  }
  if (!ui || !session.interactive) return

  let [isRunning, isStale, hasFailed] = [false, false, false]
  async function text(): Promise<string> {
    const base = await runner.withTranscript(await runner.inputOf(agent), agent)
    const input = { ...base, ...(await fieldsOf(context, base.cwd)) }
    // `npx` and `python -m` run code that they find in the folder where they start.
    const cwd = session.trusted ? undefined : await privatePath(agent, '.')
    const exit = await runProcess(context, { ...program, ...line, cwd }, input, seconds, signal)
    const where = cwd ? ', outside the project, which is not trusted' : ''
    if (exit.code !== 0 && exit.stderr && !exit.stdout)
      throw new Error(`it exited with ${exit.code}${where}: ${exit.stderr.slice(0, 500)}`)
    return exit.stdout
  }
  /** One run at a time, and one more for whatever changed meanwhile. */
  async function refresh(): Promise<void> {
    isStale = true
    if (isRunning) return
    for (isRunning = true; isStale && !signal.aborted; ) {
      isStale = false
      const shown = await text().catch(error => {
        if (!hasFailed && !signal.aborted)
          warn('hook_failed', `failed: ${withoutTerminalControls(messageOf(error))}`)
        hasFailed = true
        return ''
      })
      if (!signal.aborted) ui?.status(withoutTerminalControls(shown).replace(/\n+/g, ' · '))
    }
    isRunning = false
  }

  hooks.event.tap('status-line', ({ type, agentId }) => {
    if (agentId === agent.id && changes.test(type)) void refresh()
  })
  const every = Number(written.refreshInterval)
  if (every > 0) {
    const timer = setInterval(refresh, Math.min(Math.max(every, 1), 86_400) * 1000).unref()
    signal.addEventListener('abort', () => clearInterval(timer))
  }
  void refresh()
}

async function fieldsOf(context: SessionContext, cwd: Json | undefined): Promise<JsonObject> {
  const { agent, signal, use, optional } = context
  const models = optional(Models)
  const { model = '', effort } = models?.get() ?? {}
  const size = await models?.contextWindow(undefined, signal)
  const last = agent.messages.findLast(each => each.role === 'assistant' && each.usage)
  const usage = last?.role === 'assistant' ? last.usage : undefined
  const tokens = usage ? usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens : 0
  const used = usage && size ? Math.min(100, Math.round((100 * tokens) / size)) : null
  const { cost, timeMs } = totals.of(agent)
  return {
    model: { id: model, display_name: model },
    workspace: { current_dir: cwd, project_dir: use(Workspace).root },
    output_style: { name: 'default' },
    effort: effort && { level: effort },
    cost: { total_cost_usd: cost, total_duration_ms: Math.round(timeMs) },
    context_window: {
      context_window_size: size,
      total_input_tokens: tokens,
      total_output_tokens: usage?.outputTokens ?? 0,
      current_usage: usage ? usageFields(usage) : null,
      used_percentage: used,
      remaining_percentage: used === null ? null : 100 - used,
    },
    exceeds_200k_tokens: tokens > 200_000,
  }
}
