import type { ActiveAgent, Agent, Awaitable, Hooks, Stage } from 'taploop'
import { appendNote } from './notes.ts'
import { redact } from './redaction.ts'

declare module 'taploop' {
  interface Entries {
    /** The first of a name is part of the system prompt; later ones were told in a note. */
    'prompt.section': { readonly name: string; readonly text: string }
  }
}

/** A part of the system prompt whose source can change, such as a date or a file. */
export interface PromptSection {
  readonly name: string
  readonly stage?: Stage
  /** Read at the start of each turn. May be empty. */
  read(agent: ActiveAgent): Awaitable<string>
}

interface SectionState {
  fixed?: string
  latest?: string
  checkedIn?: string
}

/**
 * Adds a section that holds still, across a resume too, so that prompt caches stay warm and signed
 * reasoning stays valid. When its source changes, the model is told in a note instead.
 */
export function addPromptSection(hooks: Hooks, { name, stage, read }: PromptSection): void {
  const sectionState = (): SectionState => ({})
  const tell = (agent: Agent, text: string): Promise<unknown> =>
    appendNote(agent, name, `This replaces "${name}" in the system prompt.\n\n${text || '(empty)'}`)

  let main: Agent | undefined

  hooks.open.tap(name, ({ entries }, agent) => {
    main = agent
    const state = main.state(sectionState)
    for (const entry of entries) {
      if (entry.type !== 'prompt.section' || entry.name !== name || entry.agentId !== main.id)
        continue
      state.fixed ??= entry.text
      state.latest = entry.text
    }
  })

  hooks.beforeStep.tap(name, async agent => {
    const state = agent.state(sectionState)
    if (state.checkedIn === agent.turnId) return
    state.checkedIn = agent.turnId
    // As it is stored, or each resume would take it for a change.
    const text = redact(main ?? agent, await read(agent))
    if (text === state.latest) return
    agent.signal.throwIfAborted()
    const told = state.fixed === undefined ? undefined : tell(agent, text)
    state.fixed ??= text
    state.latest = text
    await Promise.all([told, agent.append({ type: 'prompt.section', name, text })])
  })

  hooks.request.tap({ name, stage }, (prompt, agent) => {
    const { fixed } = agent.state(sectionState)
    return fixed ? { ...prompt, system: [...prompt.system, fixed] } : prompt
  })

  hooks.restore.tap(name, async agent => {
    const { fixed, latest } = agent.state(sectionState)
    if (latest !== undefined && latest !== fixed) await tell(agent, latest)
  })
}
