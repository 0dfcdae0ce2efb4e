import { randomUUID } from 'node:crypto'
import { isUsed } from './bus.ts'
import { checkCall, runSideCall } from './calls.ts'
import { fail } from './errors.ts'
import type { History } from './history.ts'
import { runTurn } from './loop.ts'
import { callsOf, frozenJson } from './messages.ts'
import { checkPrompt } from './rules.ts'
import type { Runtime } from './runtime.ts'
import { Turn } from './turn.ts'
import type { ActiveAgent, Agent, Subagent, Traits } from './types/agent.ts'
import type { Prompt } from './types/messages.ts'
import type { Entry, EntryDraft, TurnResult } from './types/records.ts'

const loopEntries = ['call.started', 'result', 'restored']

/** Shared by all handles: V8 gives an object with getters of its own a new shape, which is slow. */
const current = Symbol('current')
const getters = Object.getOwnPropertyDescriptors({
  get messages(): Agent['messages'] {
    return (this as Handle)[current].history.messages
  },
  get main(): Agent {
    return (this as Handle)[current].main
  },
  get busy(): boolean {
    return (this as Handle)[current].turn !== undefined
  },
})
type Handle = Agent & { [current]: { history: History; main: Agent; turn?: Turn } }

/** Makes an agent. One that a turn has spawned cannot outlive it, and its usage counts for it. */
export function createAgent(
  runtime: Runtime,
  parent?: Agent,
  own?: Traits,
  spawnedBy?: Turn,
): Agent {
  const { agents, bus, events, log } = runtime
  const id = parent ? `agent-${randomUUID().slice(0, 13)}` : 'main'
  const identity = { id, parentId: parent?.id, traits: frozenJson({ ...parent?.traits, ...own }) }
  const history = log.historyOf(id)
  const states = new WeakMap<() => unknown, unknown>()
  const now: Handle[typeof current] = { history, main: parent?.main as Agent, turn: undefined }
  let released: Promise<unknown> = Promise.resolve()

  /** What plugins hold of this agent. With `turn`, it appends and spawns in that turn's name. */
  function handleWith<Extra extends object>(extra: Extra, turn?: Turn): Agent & Extra {
    const fields: Omit<Agent, 'messages' | 'main' | 'busy'> = {
      ...identity,
      append(draft) {
        const stored = append(draft, handle, turn)
        // An append that nobody awaits must not bring down a process that serves other tenants.
        stored.catch(() => {})
        return stored
      },
      emit: event => events.emit(id, event),
      state: create => (states.get(create) ?? made(create)) as never,
      spawn(traits) {
        turn?.agent.signal.throwIfAborted()
        return createAgent(runtime, self, traits, turn) as Subagent
      },
      claim,
      interrupt,
      ...extra,
    }
    Object.defineProperty(fields, current, { value: now })
    const handle = Object.freeze(Object.defineProperties(fields, getters)) as Handle & Extra
    return handle
  }

  function made(create: () => unknown): unknown {
    if (!states.has(create)) states.set(create, create())
    return states.get(create)
  }

  function claim(begin: (agent: ActiveAgent) => unknown): Promise<TurnResult> | undefined {
    const isGone = runtime.phase !== 'open' || !agents.has(self) || spawnedBy?.agent.signal.aborted
    if (now.turn || isGone) return undefined
    const turn = new Turn(runtime, history, spawnedBy, activeHandle)
    now.turn = turn
    // The promise exists before the turn starts, since its first listener may already interrupt.
    let start: (result: Promise<TurnResult>) => void = () => {}
    const ended = new Promise<TurnResult>(resolve => {
      start = resolve
    }).then(result => {
      now.turn = undefined
      turn.agent.emit({ type: 'turn.ended', turnId: turn.agent.turnId, ...result })
      bus.hooks.idle.call(self, result)
      return result
    })
    released = ended
    start(runTurn(turn, begin, restore))
    return ended
  }

  function activeHandle(turn: Turn, signal: AbortSignal): ActiveAgent {
    const verbs: Omit<ActiveAgent, keyof Agent> = {
      turnId: randomUUID(),
      signal,
      ask: async (prompt, purpose) => turn.ask(checkPrompt(prompt) as Prompt, purpose, () => {}),
      check: call => checkCall(turn, call),
      run: call => runSideCall(turn, call),
      end: ending => void turn.end(ending),
    }
    return handleWith(verbs, turn)
  }

  async function append(draft: EntryDraft, handle: Agent, turn: Turn | undefined): Promise<Entry> {
    if (runtime.phase === 'closed' || !agents.has(self))
      fail('session_closed', 'Nothing can be appended to a closed agent.')
    if (turn && turn !== now.turn)
      fail('turn_ended', 'Nothing can be appended, because this turn has ended.')
    if (typeof draft?.type !== 'string') fail('invalid_entry', 'An entry needs a "type".')
    const makesCalls = draft.type === 'message' && callsOf(draft.message).length > 0
    if (makesCalls || loopEntries.includes(draft.type))
      fail(
        'invalid_entry',
        'A plugin cannot append tool calls or results. To run a tool, use agent.run(call).',
      )
    // It would land before the reply to a request that did not contain it.
    if (turn !== now.turn && (draft.type === 'message' || draft.type === 'splice'))
      fail('agent_busy', 'A turn is running. Add messages in its beforeStep.')
    const stored = log.append(id, draft)
    return (await Promise.all([stored, draft.type === 'splice' && restore(handle)]))[0]
  }

  /** Has plugins restore after the last splice, unless the log says that they all have. */
  async function restore(handle: Agent): Promise<void> {
    const [splice, turn] = [history.unrestored, now.turn]
    if (!splice || !isUsed(bus.hooks.restore)) return
    await bus.run('restore', handle, splice)
    if (now.turn === turn && history.unrestored === splice)
      await log.append(id, { type: 'restored' })
  }

  async function interrupt(): Promise<void> {
    now.turn?.end({ status: 'interrupted' })
    await released
  }

  async function close(): Promise<void> {
    while (now.turn) await interrupt()
    agents.delete(self)
    log.histories.delete(id)
    spawnedBy?.children.delete(self as Subagent)
  }

  const self: Agent = handleWith(parent ? { close } : {})
  now.main ??= self
  agents.add(self)
  spawnedBy?.children.add(self as Subagent)
  return self
}
