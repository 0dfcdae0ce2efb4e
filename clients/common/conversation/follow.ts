import type { Content, Session, SessionEvent, TurnResult } from 'taploop'
import type {} from 'taploop/client'
import type { QueuedInput } from 'taploop/plugins'
import { undelivered } from './input.ts'
import { add, noticeItem } from './items.ts'
import { fromPage, withEarlier } from './pages.ts'
import { type Reading, readings } from './readings.ts'
import { emptyConversation, reduce } from './reduce.ts'
import type { Change, Conversation, ItemDraft, Unsent } from './types.ts'

/** A session, or a stand-in for one across a network, whose errors keep their `code`. */
export type Source = Pick<Session, 'on' | 'call'> & Partial<Pick<Session, 'cwd' | 'busy'>>

/** Options of `follow`. */
export interface FollowOptions {
  /** How many items are kept, until the person asks for earlier ones. Default: 500. */
  readonly maxItems?: number
  /** What an earlier follower was still sending. What has not arrived is handed back. */
  readonly unsent?: readonly Unsent[]
}

/** A conversation that keeps up with its session. */
export interface Follower {
  readonly state: Conversation
  /** Resolves when the latest page and all else have been read. */
  readonly ready: Promise<void>
  /** Asks the session for what events would have told, as after a lost connection. */
  refresh(): Promise<void>
  /** Reads the latest page again, in place of all items. */
  reload(): Promise<void>
  /** Adds the page before the first item. */
  showEarlier(): Promise<void>
  /** Shows input while `send` sends it. If that fails, the input goes to `returned`. */
  track(content: readonly Content[], send: () => Promise<TurnResult>): Promise<void>
  apply(change: Change): void
  stop(): void
}

/** Follows a session from its latest page on, and calls `onChange` with each new state. */
export function follow(
  source: Source,
  onChange: (state: Conversation) => void,
  { maxItems = 500, unsent = [] }: FollowOptions = {},
): Follower {
  let state = emptyConversation(source.cwd, maxItems)
  if (source.busy) state = { ...state, turn: { spoke: false } }
  let stopped = false
  let tokens = 0
  const asking = new Map<string, { stale: boolean; done: Promise<void> }>()
  /** The page that is being read. It has `later` once the events have reached its end. */
  let reading:
    | { marker: string; later?: SessionEvent[]; added: ItemDraft[]; reached(): void }
    | undefined
  const handedBack = new Set<string>()

  function apply(change: Change): void {
    const before = state
    if (!stopped) state = reduce(state, change)
    if (change.type === 'client.added') reading?.added.push(change.item)
    if (state !== before) onChange(state)
  }

  const set = (fields: Partial<Conversation>): void => apply({ type: 'client.refreshed', fields })

  /** For `catch`. What may not be read is left out, as if its plugin were absent. */
  const report = (action: string) => (error?: { code?: string; message?: string }) => {
    if (error?.code === 'unknown_action' || error?.code === 'access_denied') return undefined
    const item = noticeItem('warning', `Could not read ${action}: ${error?.message}`)
    return void apply({ type: 'client.added', item })
  }

  /** Events and answers may overtake each other, so an answer counts only if no event crossed it. */
  function read(action: keyof typeof readings): Promise<void> {
    const { fields, args }: Reading = readings[action]
    const job = asking.get(action) ?? { stale: false, done: Promise.resolve() }
    if (asking.has(action)) return job.done
    const ask = async (): Promise<void> => {
      job.stale = false
      const answer = await source.call(action as string, args)
      if (job.stale && !stopped) return ask()
      asking.delete(action)
      set(fields(answer as never, state))
    }
    asking.set(action, job)
    job.done = ask().catch(error => {
      asking.delete(action)
      report(action)(error)
      if (action === 'queue.list' && error?.code === 'unknown_action') set({ queued: undefined })
    })
    return job.done
  }

  async function reload(): Promise<void> {
    reading?.reached()
    const own: typeof reading = {
      marker: Math.random().toString(36).slice(2),
      added: [],
      reached() {},
    }
    const reached = new Promise<void>(resolve => Object.assign(own, { reached: resolve }))
    reading = own
    const page = await source
      .call('transcript.page', { marker: own.marker })
      .catch(report('transcript.page'))
    if (page) await reached
    if (reading !== own) return
    reading = undefined
    const fresh = page && own.added.reduce(add, fromPage(state, page, own.later ?? []))
    if (fresh) set({ ...fresh, loads: state.loads + 1 })
    else if (state.loads === 0) set({ loads: 1 })
  }

  async function showEarlier(): Promise<void> {
    const count = state.items.length
    set({ maxItems: Number.POSITIVE_INFINITY })
    if (state.earlier === 'dropped') await reload()
    while (typeof state.earlier === 'number' && state.items.length <= count && !stopped) {
      const { earlier: before, loads } = state
      const page = await source.call('transcript.page', { before })
      if (state.earlier !== before || state.loads !== loads) return
      set(withEarlier(state, page))
    }
  }

  /** Gives the person each input once, however often the session tells of it. */
  function takeBack(inputs: readonly QueuedInput[]): void {
    if (stopped || inputs.length === 0) return
    for (const input of inputs.filter(({ id }) => !handedBack.has(id))) {
      handedBack.add(input.id)
      apply({ ...input, type: 'input.returned', agentId: 'main' })
    }
    // If this fails, the next refresh finds them again.
    source.call('queue.acknowledge', { ids: inputs.map(({ id }) => id) }).catch(() => {})
  }

  async function refresh(): Promise<readonly QueuedInput[]> {
    const [returned = []] = await Promise.all([
      source.call('queue.returned').catch(report('queue.returned')),
      ...(Object.keys(readings) as (keyof typeof readings)[]).map(read),
    ])
    takeBack(returned)
    return returned
  }

  /** Reads everything afresh, and finds out what became of input whose receipt was missed. */
  async function catchUp(earlier: readonly Unsent[]): Promise<void> {
    const { sending } = state
    const [returned] = await Promise.all([refresh(), reload()])
    const lost = undelivered(
      state,
      earlier,
      returned.map(({ content }) => content),
    )
    const still = undelivered(state, sending)
    set({
      sending: state.sending.filter(input => still.includes(input) || !sending.includes(input)),
      returned: [...state.returned, ...lost.map(({ content }) => content)],
      isReady: true,
    })
  }

  /** A session repeats its latest events to a new listener. What they hand back is taken already. */
  let isRepeating = true
  let hasNewChanges = false
  const off = source.on(event => {
    for (const [action, job] of asking)
      job.stale ||= readings[action as keyof typeof readings].staleAfter.test(event.type)
    reading?.later?.push(event)
    if (event.type === 'transcript.read' && event.marker === reading?.marker) {
      reading.later ??= []
      reading.reached()
    }
    if (isRepeating && ['input.returned', 'checkpoint.restored'].includes(event.type)) return
    if (event.type === 'input.returned') takeBack([event])
    else apply(event)
    if (event.type === 'stream.reset') void catchUp([])
    // What a server had not stored when it stopped is gone.
    const isLost = event.type === 'turn.ended' && event.error?.code === 'turn_lost'
    if (event.type === 'transcript.changed' || isLost) void reload()
    hasNewChanges ||= event.type === 'checkpoint.updated'
    if (hasNewChanges && !state.turn) {
      hasNewChanges = false
      void read('checkpoint.list')
    }
    if (readings['usage.get'].staleAfter.test(event.type)) void read('usage.get')
  })
  isRepeating = false

  return {
    get state() {
      return state
    },
    ready: catchUp(unsent),
    refresh: async () => void (await refresh()),
    reload,
    showEarlier,
    apply,
    async track(content, send) {
      const token = ++tokens
      apply({ type: 'client.sent', token, content })
      const problem = await send().then(
        ({ status, error }) => (status === 'done' ? undefined : (error?.message ?? 'Not sent.')),
        error => String(error?.message),
      )
      apply({ type: 'client.settled', token, problem })
    },
    stop() {
      stopped = true
      reading?.reached()
      off()
    },
  }
}
