import type { Agent, Entry, Hooks, SessionContext, StoredLog } from 'taploop'
import { isRewind } from './rewind.ts'

/** How a value follows from the log. */
export interface StateDefinition<Value> {
  /** The value for an empty log. All agents share it, so nothing may change it. */
  readonly initial: Value
  /** The value after one of the agent's entries: a new one, or the very same if nothing changed. */
  reduce(value: Value, entry: Entry): Value
  /**
   * A `conversation`'s value starts again at `/clear` and goes back with a rewind. A `session`'s
   * does neither. Default: `conversation`.
   */
  readonly scope?: 'conversation' | 'session'
}

/** A value that each agent derives from its own entries. To change it, append an entry. */
export interface State<Value> {
  /** Its value now. It has changed by the time that `agent.append` returns its promise. */
  of(agent: Agent): Value
  /** Has it follow one session. Call this in `apply`, or list it in a plugin's `state`. */
  follow(hooks: Hooks): void
}

interface Versions<Value> {
  /** The last entry that was taken in, so that following twice counts nothing twice. */
  seq: number
  value: Value
  /** Each value that it has had, and since which entry, for a rewind to go back to. */
  earlier?: { readonly seq: number; readonly value: Value }[]
}

/** Defines state that survives a resume, and follows a clear and a rewind, by folding the log. */
export function defineState<Value>(definition: StateDefinition<Value>): State<Value> {
  const { initial, reduce, scope = 'conversation' } = definition
  const versions = (): Versions<Value> => ({ seq: 0, value: initial })

  function next({ value, earlier }: Versions<Value>, entry: Entry): Value {
    if (scope === 'session' || entry.type !== 'splice') return reduce(value, entry)
    if (!isRewind(entry)) return entry.reason === 'clear' ? initial : reduce(value, entry)
    const version = earlier?.findLast(({ seq }) => seq <= entry.through)
    return version ? version.value : initial
  }

  function take(entry: Entry, agent: Agent): void {
    const state = agent.state(versions)
    if (entry.seq <= state.seq) return
    state.seq = entry.seq
    const value = next(state, entry)
    if (value === state.value) return
    state.value = value
    if (scope === 'session') return
    state.earlier ??= []
    state.earlier.push({ seq: entry.seq, value })
  }

  function replay({ entries }: StoredLog, main: Agent): void {
    for (const entry of entries) if (entry.agentId === main.id) take(entry, main)
  }

  return {
    of: agent => agent.state(versions).value,
    follow(hooks) {
      hooks.open.tap({ name: 'state', stage: 'prepare' }, replay)
      hooks.appended.tap({ name: 'state', stage: 'first' }, take)
    },
  }
}

/** Where a plugin keeps its data for one session, so that what it declares once can find it. */
export interface SessionValue<Value> {
  /** The value of the session that this agent, or sub-agent, belongs to. */
  of(agent: Agent): Value
  /** Call this in `apply`. Returns the value. */
  set(agent: Agent, value: Value): Value
}

const sessionValues = (): Map<object, unknown> => new Map()

/** Defines a place for data that each session has for itself, and that is not in the log. */
export function defineSessionValue<Value>(): SessionValue<Value> {
  const key: SessionValue<Value> = {
    of(agent) {
      const values = agent.main.state(sessionValues)
      if (values.has(key)) return values.get(key) as Value
      throw new Error('this session has no such value. Set it in apply.')
    },
    set(agent, value) {
      agent.main.state(sessionValues).set(key, value)
      return value
    },
  }
  return key
}

/**
 * Applies a plugin to a live session. If that change is undone, the version that it was to replace
 * goes on, and so gets its session values back.
 */
export async function applyReversibly(
  { agent, instance }: SessionContext,
  apply: () => unknown,
): Promise<void> {
  const values = agent.state(sessionValues)
  const before = new Map(values)
  let own: ReadonlyMap<object, unknown> | undefined
  instance.removal?.addEventListener('abort', () => {
    // Without `own`, it took too long to apply, and no other plugin has had its turn since.
    for (const [key, value] of own ?? values)
      if (before.has(key) && values.get(key) === value) values.set(key, before.get(key))
  })
  try {
    await apply()
  } finally {
    own = new Map([...values].filter(([key, value]) => before.get(key) !== value))
  }
}
