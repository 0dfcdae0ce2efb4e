import type { Agent, Entry } from 'taploop'
import { appendNote, isNote, lastNote, type Mode } from 'taploop/kit'

const source = 'permissions'

/** The modes that change what the model can do: how it is told that each begins, and ends. */
const notes = {
  plan: [
    'Plan mode is on: edits are denied, and a command that may do more than read is too unless the user approves it. ' +
      'Find out what you need, and present what you would change, with a tool for plans if you have one.',
    'Plan mode is over. You may edit files and run commands again.',
  ],
  sandboxed: [
    'Commands run in a sandbox, and need no approval. They can write only in the project and in $TMPDIR, ' +
      'and see no secrets. The user is asked about each new host.',
    'Commands no longer run in a sandbox.',
  ],
} as const

/** The mode that an agent's history is known to agree with. */
const told = (): { mode?: Mode } => ({})

/**
 * Tells an agent that such a mode has begun or ended. Going by its history makes this hold for a
 * sub-agent, and after a resume or a compaction. Where `isAlwaysConfined`, `sandboxed` is no news.
 */
export function tellMode(
  agent: Agent,
  mode: Mode,
  isAlwaysConfined: boolean,
): Promise<void> | undefined {
  const news = mode === 'sandboxed' && isAlwaysConfined ? 'default' : mode
  return agent.state(told).mode === news ? undefined : tell(agent, news)
}

/** After a splice, only the history can say what the agent knows. */
export function forgetMode(_splice: Entry, agent: Agent): void {
  agent.state(told).mode = undefined
}

function tell(agent: Agent, mode: Mode): Promise<void> | undefined {
  const last = lastNote(agent, source)
  const [begun, ended]: [string[], string[]] = [[], []]
  for (const [name, [on, off]] of Object.entries(notes)) {
    const holds = name === mode
    // By its first words, since a stored note may be worded otherwise.
    const believed = last !== undefined && isNote(last, source, on.split(/[:,]/)[0])
    if (holds && !believed) begun.push(on)
    if (believed && !holds) ended.push(off)
  }
  const text = [...ended, ...begun].join('\n')
  // An append that fails may have changed the history or not, so the next step looks again.
  agent.state(told).mode = text ? undefined : mode
  return text ? appendNote(agent, source, text).then(() => {}) : undefined
}
