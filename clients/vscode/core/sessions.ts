import { EventEmitter } from 'node:events'
import { type Session, type SessionEvent, TaploopError } from 'taploop'
import { callIfPresent } from '../../common/actions.ts'
import type { Launched, Place } from './launch.ts'

/** The event by which something began to wait for the person. */
export type Wait = Extract<
  SessionEvent,
  { type: 'approval.requested' | 'ui.requested' | 'plan.proposed' }
>

/** A session that is open in this window. */
export interface Open extends Launched {
  readonly cwd: string
  /** What waits for the person, by id. */
  readonly waits: Map<string, Wait>
  /** Settings or trust have changed since it opened. */
  stale: boolean
}

interface Changes {
  /** Another session is shown, or none, or one has closed. */
  changed: []
  event: [open: Open, event: SessionEvent]
  problem: [error: unknown]
}

/**
 * The sessions of one window, of which one is shown. One that is left goes on with its turn, its
 * queue, its tasks and its requests, and closes when it has nothing more to do.
 */
export class Sessions extends EventEmitter<Changes> {
  current: Open | undefined
  readonly open = new Map<string, Open>()
  /** What was typed for a session and not sent, by its id. */
  readonly drafts = new Map<string, string>()
  readonly #launch: (place: Place) => Promise<Launched>
  #work: Promise<unknown> = Promise.resolve()
  #closed = false

  constructor(launch: (place: Place) => Promise<Launched>) {
    super()
    this.#launch = launch
  }

  /** If it cannot be opened, the one that is shown stays. */
  show(place: Place): Promise<Open> {
    return this.#inTurn(async () => {
      const previous = this.current
      this.current = this.open.get(place.id ?? '') ?? (await this.#start(place))
      this.emit('changed')
      if (previous) this.#tidySoon(previous)
      return this.current
    })
  }

  /** An open session. One that is opening anew is waited for. */
  async find(id: string): Promise<Open | undefined> {
    return this.open.get(id) ?? this.#work.then(() => this.open.get(id))
  }

  /** Has each session opened anew, as soon as that interrupts nothing, unless `update` gives true. */
  async refresh(update?: (open: Open) => Promise<boolean>): Promise<void> {
    await this.#inTurn(async () => {
      // One that fails to update opens anew, which says why.
      for (const open of this.open.values())
        if (!(await update?.(open).catch(() => false))) open.stale = true
      if (this.current) await this.#tidy(this.current)
    })
  }

  /** Interrupts and closes those that match. */
  drop(matches: (open: Open) => boolean): Promise<void> {
    return this.#inTurn(async () => {
      await Promise.all([...this.open.values()].filter(matches).map(open => this.#end(open)))
    })
  }

  /** Does not wait its turn: VS Code gives an extension five seconds to stop. */
  async close(): Promise<void> {
    this.#closed = true
    await Promise.allSettled([...[...this.open.values()].map(open => this.#end(open)), this.#work])
  }

  /** Keeps text that could not be delivered, for when its session is next shown. */
  handBack(id: string, text: string): void {
    this.drafts.set(id, [this.drafts.get(id), text].filter(Boolean).join('\n\n'))
  }

  async #start(place: Place): Promise<Open> {
    const launched = this.#closed ? undefined : await this.#launch(place)
    if (!launched || this.#closed) {
      await launched?.close()
      throw new TaploopError('engine_closed', 'Taploop is shutting down.')
    }
    const { session } = launched
    const waits = new Map<string, Wait>()
    const open = { ...launched, cwd: place.cwd, waits, stale: false }
    this.open.set(session.id, open)
    session.on(event => {
      trackWaits(waits, event)
      this.emit('event', open, event)
      if (['turn.ended', 'task.updated', 'ui.resolved'].includes(event.type)) this.#tidySoon(open)
    })
    return open
  }

  #tidySoon(open: Open): void {
    this.#inTurn(() => this.#tidy(open)).catch(error => this.emit('problem', error))
  }

  async #tidy(open: Open): Promise<void> {
    const { id } = open.session
    const isShown = open === this.current
    if (this.open.get(id) !== open || (isShown && !open.stale)) return
    // The second look is at input that came while the first was under way.
    if (!(await isAtRest(open.session)) || open.session.busy || open.waits.size > 0) return
    if (!isShown) return this.#end(open)
    this.open.delete(id)
    try {
      await open.close()
      this.current = await this.#start({ id, cwd: open.cwd })
    } finally {
      if (this.current === open) this.current = undefined
      this.emit('changed')
    }
  }

  async #end(open: Open): Promise<void> {
    this.open.delete(open.session.id)
    if (this.current === open) this.current = undefined
    this.emit('changed')
    await open.close()
  }

  #inTurn<Value>(work: () => Promise<Value>): Promise<Value> {
    const done = this.#work.then(work)
    this.#work = done.catch(() => {})
    return done
  }
}

function trackWaits(waits: Map<string, Wait>, event: SessionEvent): void {
  switch (event.type) {
    case 'approval.requested':
    case 'ui.requested':
    case 'plan.proposed':
      waits.set(event.id, event)
      break
    case 'approval.resolved':
    case 'ui.resolved':
    case 'plan.resolved':
      waits.delete(event.id)
  }
}

/** Whether closing it would cut nothing short. Notices that wait are kept in the log. */
async function isAtRest(session: Session): Promise<boolean> {
  // A turn is released just after its last event.
  await new Promise(setImmediate)
  const tasks = await callIfPresent(session, 'task.settle', { timeoutMs: 0 }).catch(ifClosed)
  const queued = await callIfPresent(session, 'queue.list').catch(ifClosed)
  return tasks?.status !== 'busy' && !tasks?.running.length && !queued?.length
}

/** For `catch`: a session that has closed has no answer. */
export function ifClosed(error: { readonly code?: string }): undefined {
  if (error?.code !== 'session_closed') throw error
}
