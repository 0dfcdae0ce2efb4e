import type { ActiveAgent, Agent, SessionContext } from 'taploop'
import { Compaction, type CompactionPass, stepFollows } from 'taploop/kit'
import { joined } from './answer.ts'
import { deliverNotes, dropNotes, endingOf, keepNote, type Runner } from './runner.ts'
import type { Answer, Hook, Scope } from './types.ts'

/** Runs each SessionStart hook that has not run since the conversation last began. */
export type Start = (scope: Scope) => Promise<Answer[]>

const subagentState = (): { started: boolean } => ({ started: false })

/** The events at which a session or a sub-agent begins and ends. */
export function tapLifetime(context: SessionContext, runner: Runner): Start {
  const { hooks, agent: main } = context
  let source = 'startup'
  /** A session that never began has no end to tell of. */
  let begun = false
  /** The ids of the SessionStart hooks that have run. */
  let started: readonly string[] = []
  let starting: Promise<Answer[]> | undefined

  async function run(scope: Scope): Promise<Answer[]> {
    const offered: string[] = []
    const admits = ({ id }: Hook): boolean => !started.includes(id) && offered.push(id) > 0
    const answers = await runner.fire('SessionStart', { source }, { ...scope, admits })
    // Hooks that an interrupt cut short get another go.
    if (scope.signal.aborted) return []
    started = [...started, ...offered]
    keepNote(main, joined(answers, 'context'))
    return answers
  }
  const start: Start = scope => {
    begun = true
    starting = Promise.resolve(starting).then(() => run(scope))
    return starting
  }
  async function startMain(agent: ActiveAgent): Promise<void> {
    const ending = endingOf(await start({ agent, signal: agent.signal }))
    if (ending) agent.end(ending)
    if (!agent.signal.aborted) await deliverNotes(agent)
  }
  function beginAgain(why: string): void {
    source = why
    started = []
  }
  const end = (reason: string, until: AbortSignal): unknown =>
    begun && runner.fire('SessionEnd', { reason }, { agent: main, signal: until })

  hooks.open.tap('source', ({ entries }) => {
    if (entries.some(({ type }) => type === 'message')) source = 'resume'
  })

  // After the queue has joined its input. A note after a reply would set the model going.
  hooks.beforeStep.tap('start', agent => {
    if (!stepFollows(agent)) return undefined
    if (agent.id !== main.id) return startSubagent(agent, runner)
    begun = true
    return starting || runner.has('SessionStart') ? startMain(agent) : deliverNotes(agent)
  })

  hooks.restore.tap('start-again', async (agent: Agent & Partial<ActiveAgent>, { reason }) => {
    if (agent.id !== main.id) return
    const scope = { agent, signal: agent.signal ?? context.signal }
    if (reason === 'compaction') {
      beginAgain('compact')
      await start(scope)
      if (!scope.signal.aborted) await deliverNotes(agent)
    } else if (reason === 'clear' || agent.messages.length === 0) {
      if (reason === 'clear') await end('clear', scope.signal)
      beginAgain('clear')
      dropNotes(agent)
    }
  })

  // First, while the workspace still starts programs. Only their time limits end these hooks.
  hooks.close.tap({ name: 'SessionEnd', stage: 'first' }, async () => {
    runner.stopBackground()
    await end('other', new AbortController().signal)
  })
  return start
}

/** The events on both sides of a pass of compaction. */
export function tapCompaction({ optional }: SessionContext, runner: Runner): void {
  // A replacement may have no hooks.
  optional(Compaction)?.watch({
    async before(pass) {
      const fields = { trigger: triggerOf(pass), custom_instructions: pass.focus ?? '' }
      return joined(await runner.during('PreCompact', fields, pass.agent), 'block')
    },
    async after(pass, summary = '') {
      const fields = { trigger: triggerOf(pass), compact_summary: summary }
      await runner.during('PostCompact', fields, pass.agent)
    },
  })
}

async function startSubagent(agent: ActiveAgent, runner: Runner): Promise<void> {
  const state = agent.state(subagentState)
  if (!state.started) {
    state.started = true
    await runner.during('SubagentStart', {}, agent)
  }
  if (!agent.signal.aborted) await deliverNotes(agent)
}

function triggerOf({ trigger }: CompactionPass): string {
  return trigger === 'manual' ? 'manual' : 'auto'
}
