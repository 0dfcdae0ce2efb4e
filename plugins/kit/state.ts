import type { Agent, Entry, Hooks, Json, SessionContext, StoredLog } from 'taploop'
import { messageOf, TaploopError } from 'taploop'
import { isPlainObject, plainJsonOf } from './objects.ts'
import { isRewind } from './rewind.ts'
import { yieldThread } from './scheduler.ts'

declare module 'taploop' {
  interface Entries {
    /** The state of this name has a new value. */
    'state.set': { readonly name: string; readonly value: Json }
  }
}

/** Gives the value after an entry: a new one, or the very same if nothing changed. */
type Reducer<Value, Of> = (value: Value, entry: Of) => Value
type Reducers<Value> = {
  readonly [Type in Entry['type']]?: Reducer<Value, Extract<Entry, { readonly type: Type }>>
}

/** How a value follows from the log. */
export interface StateDefinition<Value> {
  /** The value for an empty log. All agents share it, so nothing may change it. */
  readonly initial: Value
  /** A function for each type of entry that matters, or one for all of the agent's entries. */
  readonly reduce: Reducers<Value> | Reducer<Value, Entry>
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

/** State whose value is set whole. */
export interface NamedStateDefinition<Value> extends Omit<StateDefinition<Value>, 'reduce'> {
  /** What the log knows it by. All plugins share these names, so start it with your plugin's. */
  readonly name: string
}

/** State with a name, which needs no type of entry of its own. */
export interface NamedState<Value> extends State<Value> {
  /** Takes plain JSON. The value changes at once, and this resolves when it is stored. */
  set(agent: Agent, value: Value): Promise<void>
}

interface Versions<Value> {
  /** The last entry that was taken in, so that following twice counts nothing twice. */
  seq: number
  value: Value
  /** Each value that it has had, and since which entry, for a rewind to go back to. */
  earlier?: { readonly seq: number; readonly value: Value }[]
}

/** Defines state that survives a resume, and follows a clear and a rewind. Change it with `set`. */
export function defineState<Value>(definition: NamedStateDefinition<Value>): NamedState<Value>
// Last, since the compiler explains a wrong call by the last overload.
/** Defines state that survives a resume, and follows a clear and a rewind, by folding the log. */
export function defineState<Value>(definition: StateDefinition<Value>): State<Value>
export function defineState<Value>(
  definition: StateDefinition<Value> | NamedStateDefinition<Value>,
): State<Value> {
  return 'reduce' in definition ? foldedState(definition) : namedState(definition)
}

function namedState<Value>({ name, ...rest }: NamedStateDefinition<Value>): NamedState<Value> {
  if (!name) throw new TaploopError('invalid_state', 'defineState needs a "name" or a "reduce".')
  const state = foldedState<Value>({
    ...rest,
    reduce: {
      'state.set': (value, entry) => (entry.name === name ? (entry.value as Value) : value),
    },
  })
  /** The main agents of the sessions that it follows. In any other, a new value would be lost. */
  const followed = new WeakSet<Agent>()
  const refuse = (problem: string): never => {
    throw new TaploopError('invalid_state', `The state "${name}" cannot be set: ${problem}.`)
  }
  return {
    of: state.of,
    follow(hooks) {
      state.follow(hooks)
      hooks.open.tap({ name: 'state', stage: 'prepare' }, (_log, main) => void followed.add(main))
    },
    async set(agent, value) {
      if (!followed.has(agent.main))
        refuse('list it in the "state" of its plugin, and set it no earlier than in "open"')
      try {
        plainJsonOf(value)
      } catch (error) {
        refuse(messageOf(error))
      }
      await agent.append({ type: 'state.set', name, value: value as Json })
    },
  }
}

const inherited = (): { entries?: readonly Entry[] } => ({})

/** Has the state of a sub-agent that was just spawned go on from these entries of earlier ones. */
export function inheritState(agent: Agent, entries: readonly Entry[]): void {
  agent.state(inherited).entries = entries
}

const unchanged = <Value>(value: Value): Value => value

function foldedState<Value>(definition: StateDefinition<Value>): State<Value> {
  const { initial, reduce: given, scope = 'conversation' } = definition
  const reducers: unknown[] = isPlainObject(given) ? Object.values(given) : [given]
  if (reducers.some(each => typeof each !== 'function'))
    throw new TaploopError(
      'invalid_state',
      'The "reduce" of defineState must be a function, or an object of functions by type of entry.',
    )
  const byType = new Map(Object.entries(given) as [Entry['type'], Reducer<Value, Entry>][])
  const reduce: Reducer<Value, Entry> =
    typeof given === 'function'
      ? given
      : (value, entry) => (byType.get(entry.type) ?? unchanged)(value, entry)
  const types = typeof given === 'function' ? undefined : (['splice', ...byType.keys()] as const)
  const versions = (): Versions<Value> => ({ seq: 0, value: initial })

  function next({ value, earlier }: Versions<Value>, entry: Entry): Value {
    if (scope === 'session' || entry.type !== 'splice') return reduce(value, entry)
    if (!isRewind(entry)) return entry.reason === 'clear' ? initial : reduce(value, entry)
    const version = earlier?.findLast(({ seq }) => seq <= entry.through)
    return version ? version.value : initial
  }

  function versionsOf(agent: Agent): Versions<Value> {
    const state = agent.state(versions)
    if (state.seq === 0 && agent.parentId)
      for (const entry of agent.state(inherited).entries ?? []) take(entry, state)
    return state
  }

  function take(entry: Entry, state: Versions<Value>): void {
    if (entry.seq <= state.seq) return
    state.seq = entry.seq
    const value = next(state, entry)
    if (value === state.value) return
    state.value = value
    if (scope === 'session') return
    state.earlier ??= []
    state.earlier.push({ seq: entry.seq, value })
  }

  const follow = (entry: Entry, agent: Agent): void => take(entry, versionsOf(agent))

  async function replay({ entries }: StoredLog, main: Agent): Promise<void> {
    const state = versionsOf(main)
    let count = 0
    for (const entry of entries) {
      if (++count % 5000 === 0) await yieldThread()
      if (entry.agentId === main.id) take(entry, state)
    }
  }

  const open = (log: StoredLog, main: Agent): Promise<void> | undefined =>
    log.entries.length > 0 ? replay(log, main) : undefined
  const place = { name: 'state', stage: 'first', types } as const

  return {
    of: agent => versionsOf(agent).value,
    follow(hooks) {
      hooks.open.tap({ name: 'state', stage: 'prepare' }, open)
      hooks.appended.tap(place, follow)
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

/**
 * Defines a place for data that each session has for itself, and that is not in the log.
 * A session that has set none gets `unset`, if that is given.
 */
export function defineSessionValue<Value>(unset?: Value): SessionValue<Value> {
  const key: SessionValue<Value> = {
    of(agent) {
      const values = agent.main.state(sessionValues)
      if (values.has(key)) return values.get(key) as Value
      if (unset !== undefined) return unset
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
