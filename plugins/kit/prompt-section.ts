import type { ActiveAgent, Agent, Awaitable, Hooks, Stage } from 'taploop'
import { appendNote } from './notes.ts'
import { redact } from './redaction.ts'
import { defineState } from './state.ts'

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

interface SectionTexts {
  readonly name: string
  /** As the system prompt has it. */
  readonly fixed: string
  readonly latest: string
}

const sections = defineState<readonly SectionTexts[]>({
  initial: [],
  scope: 'session',
  reduce: {
    'prompt.section'(all, { name, text: latest }) {
      const { fixed = latest } = all.find(each => each.name === name) ?? {}
      return all.filter(each => each.name !== name).concat({ name, fixed, latest })
    },
  },
})

/** The sections that have been read in each running turn. */
const readInTurn = new WeakMap<ActiveAgent, Set<PromptSection>>()

/**
 * Adds a section that holds still, across a resume too, so that prompt caches stay warm and signed
 * reasoning stays valid. When its source changes, the model is told in a note instead.
 */
export function addPromptSection(hooks: Hooks, section: PromptSection): void {
  const { name, stage } = section
  sections.follow(hooks)
  hooks.beforeStep.tap(name, agent => {
    const read = readInTurn.get(agent) ?? new Set()
    if (read.has(section)) return undefined
    readInTurn.set(agent, read.add(section))
    return refresh(section, agent)
  })
  hooks.request.tap({ name, stage }, (prompt, agent) => {
    const fixed = textsOf(section, agent)?.fixed
    return fixed ? { ...prompt, system: [...prompt.system, fixed] } : prompt
  })
  hooks.restore.tap(name, async agent => {
    const texts = textsOf(section, agent)
    if (texts && texts.latest !== texts.fixed) await tell(section, agent, texts.latest)
  })
}

async function refresh(section: PromptSection, agent: ActiveAgent): Promise<void> {
  // As it is stored, or each resume would take it for a change.
  const text = redact(agent, await section.read(agent))
  const known = textsOf(section, agent)
  if (text === known?.latest) return
  agent.signal.throwIfAborted()
  const told = known && tell(section, agent, text)
  await Promise.all([told, agent.append({ type: 'prompt.section', name: section.name, text })])
}

function textsOf({ name }: PromptSection, agent: Agent): SectionTexts | undefined {
  return sections.of(agent).find(each => each.name === name)
}

function tell({ name }: PromptSection, agent: Agent, text: string): Promise<unknown> {
  const note = `This replaces "${name}" in the system prompt.\n\n${text || '(empty)'}`
  return appendNote(agent, name, note)
}
