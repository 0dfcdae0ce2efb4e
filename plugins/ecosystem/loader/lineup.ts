import { existsSync } from 'node:fs'
import { type Entry, errorInfo, type SessionContext, TaploopError } from 'taploop'
import { Workspace } from 'taploop/kit'
import { Stamps } from 'taploop/kit/ecosystem'
import { loadFailure } from './code.ts'
import { joinTogether } from './opening.ts'
import { labelOf } from './places.ts'
import { barOn, projectPlugins } from './project.ts'
import { retireAll, type Shelf } from './shelf.ts'
import type { Slot } from './slot.ts'
import { Source } from './source.ts'

/** Runs a change with the log as it stands, for the `open` taps of the plugins that join. */
export type WithLog = (change: (entries: readonly Entry[]) => Promise<void>) => Promise<void>

/** Keeps one session's loaded plugins in step with the disk, and with what its user asks. */
export class Lineup {
  readonly #context: SessionContext
  readonly #shelf: Shelf
  readonly #withLog: WithLog
  readonly #slots = new Map<string, Slot>()
  #last: Promise<unknown> = Promise.resolve()
  /** How many changes are under way or wait. */
  #changing = 0
  /** The `plugins` folders, as they were last searched. */
  #folders: Stamps | undefined

  constructor(context: SessionContext, shelf: Shelf, withLog: WithLog) {
    this.#context = context
    this.#shelf = shelf
    this.#withLog = withLog
  }

  get slots(): Slot[] {
    return [...this.#slots.values()]
  }

  /** Whether `update` would do nothing. It is asked for each input and step, so it never waits. */
  isCurrent(): boolean {
    const isSettled = ({
      source,
      disabled,
      waiting,
      gone,
      offered,
      refusal,
      told,
    }: Slot): boolean =>
      Boolean(disabled || (waiting && source.unread)) ||
      (!source.unread &&
        offered === source.plugins &&
        told === (source.problem ?? refusal)?.message &&
        (waiting || gone || source.stamps.changed().length === 0))
    return (
      this.#changing === 0 && this.#folders?.changed().length === 0 && this.slots.every(isSettled)
    )
  }

  /** A failure stops the opening, since the plugin may be a guard. An untrusted one cannot be. */
  async open(entries: readonly Entry[]): Promise<void> {
    const { optional, plugins, session } = this.#context
    const root = optional(Workspace)?.root
    if (root) this.#shelf.workspaces.add(root)
    await this.#find(false)
    for (const slot of this.slots) await this.#refresh(slot)
    await this.#yieldToUser()
    const { skipBroken } = this.#shelf.policy
    const vital = this.slots.filter(slot => !slot.disabled && (session.trusted || !ofProject(slot)))
    const broken = vital.find(({ source }) => !source.plugins && !source.skipped)
    if (broken && !skipBroken) throw broken.source.problem
    await joinTogether(vital, plugins, entries).catch(error => {
      if (!skipBroken) throw error
    })
  }

  /** Those that were left out of the opening, or joined in an older version, have their turn. */
  opened(entries: readonly Entry[]): Promise<void> {
    return this.#settle(change => change(entries))
  }

  /** Takes up what has changed on disk. */
  async update(): Promise<void> {
    await this.#inTurn(() => this.#find(true))
    // Reading may hang, so it holds no place in the queue: after an interrupt, nothing waits for it.
    for (const slot of this.slots) if (!slot.disabled && !slot.gone) await this.#refresh(slot)
    await this.#inTurn(() => this.#yieldToUser().then(() => this.#settle()))
  }

  disable(slot: Slot): Promise<void> {
    return this.#inTurn(async () => {
      await this.#swap(slot, undefined)
      slot.disabled = true
      slot.shadowed = false
    })
  }

  /** With `reload`, what is on disk now is read, which is the user's word for it. */
  async enable(slot: Slot, reload: boolean): Promise<void> {
    const { source } = slot
    if (reload || !source.plugins) {
      await source.load()
      slot.waiting = false
      slot.told = source.problem?.message
      if (source.problem) throw source.problem
    }
    await this.#inTurn(async () => {
      await this.#offer(slot)
      if (slot.refusal && (reload || !source.proven)) {
        slot.told = slot.refusal.message
        throw slot.refusal
      }
      if (!slot.active) await this.#swap(slot, source.proven)
      slot.disabled = slot.shadowed = false
      await this.#settle()
    })
  }

  close(): Promise<void> {
    return retireAll(this.slots.filter(ofProject).map(({ source }) => source))
  }

  /** A team's project may pin a package that one of them has too. */
  async #yieldToUser(): Promise<void> {
    const identity = ({ source }: Slot): string =>
      `${labelOf(source.found.path)} ${source.plugins?.map(({ name }) => name)}`
    for (const slot of this.slots.filter(ofProject)) {
      const own = this.slots.find(other => !ofProject(other) && identity(other) === identity(slot))
      if (!own && slot.shadowed) slot.disabled = slot.shadowed = false
      if (!own || !slot.source.plugins || slot.disabled || !(await this.#takeOut(slot))) continue
      slot.disabled = slot.shadowed = true
      slot.offered = undefined
      const [theirs, yours] = [slot, own].map(({ source }) => source.found.path)
      this.#say(
        'warning',
        'plugin_shadowed',
        `The plugin ${theirs} is left out, since you have it too, as ${yours}.`,
      )
    }
  }

  /** `live` means that the session is open, so that an agent may have changed the project. */
  async #find(live: boolean): Promise<void> {
    const folders = new Stamps()
    const { policy } = this.#shelf
    const files = this.#context.optional(Workspace)
    const sources = await this.#shelf.scan(folders)
    const paths = files ? await projectPlugins(files, policy.home, folders) : []
    const isGone = ({ source, active }: Slot): boolean =>
      source.found.origin === 'project'
        ? !paths.includes(source.found.path) && (source.isText || !active)
        : !sources.includes(source)
    for (const source of sources) {
      const old = this.#slots.get(source.found.path)
      // One that was removed and is back again is an update of what the session still has.
      if (old?.source !== source)
        this.#slots.set(source.found.path, { source, active: old?.active })
    }
    await this.#drop(this.slots.filter(isGone))
    const barred = paths.length > 0 ? barOn(this.#context.session, policy.projectCode) : undefined
    for (const path of paths) {
      if (!files || this.#slots.has(path)) continue
      const source = new Source({ path, origin: 'project' }, { ...policy, files, barred })
      this.#slots.set(path, { source, late: live })
    }
    this.#folders = folders
  }

  /** One that another needs can leave only after that one. */
  async #drop(gone: readonly Slot[]): Promise<void> {
    const staying: Slot[] = []
    for (const slot of gone) {
      const { path, origin } = slot.source.found
      slot.gone = true
      if (await this.#takeOut(slot)) {
        this.#slots.delete(path)
        if (origin === 'project') await slot.source.retire()
        this.#say('info', 'plugin_removed', `The plugin ${path} is gone, and was removed.`)
      } else staying.push(slot)
    }
    if (staying.length < gone.length) await this.#drop(staying)
  }

  async #takeOut(slot: Slot): Promise<boolean> {
    try {
      await this.#swap(slot, undefined)
      return true
    } catch (error) {
      const { code, message } = errorInfo(error)
      const words = `The plugin ${slot.source.found.path} cannot be taken out: ${message}`
      slot.refusal = new TaploopError(code, words, { cause: error })
      return false
    }
  }

  async #refresh(slot: Slot): Promise<void> {
    const { source } = slot
    const { path } = source.found
    if (source.unread && !slot.late) return source.load()
    const [first, ...others] = source.unread ? [path] : source.stamps.changed()
    const waiting =
      first !== undefined &&
      (ofProject(slot) ? !(await source.loadText()) : await this.#shelf.inReach([first, ...others]))
    if (waiting && !slot.waiting) {
      const [news, advice] = existsSync(path)
        ? [source.unread ? 'is new' : 'has changed', 'To run the new code: /plugins reload']
        : ['is gone', 'To stop its plugin: /plugins disable']
      const message = `${first} ${news}, and lies in a project. ${advice} ${labelOf(path)}`
      this.#say('warning', 'plugin_changed', message)
    }
    slot.waiting = waiting
    if (first !== undefined && !waiting && !ofProject(slot)) await source.load()
  }

  /** Each version is offered once, so one that fails is not tried at every step. */
  async #settle(withLog = this.#withLog): Promise<void> {
    const next = (): Slot | undefined =>
      this.slots.find(({ disabled, offered, source }) => !disabled && offered !== source.plugins)
    for (let slot = next(); slot; slot = next()) await this.#offer(slot, withLog)
    for (const slot of this.slots) if (!slot.disabled) this.#report(slot)
  }

  async #offer(slot: Slot, withLog = this.#withLog): Promise<void> {
    const { plugins, found, stamps } = slot.source
    slot.offered = plugins
    if (plugins === slot.active) return
    slot.refusal = await this.#swap(slot, plugins, withLog).then(
      () => undefined,
      error => loadFailure(found.path, error, stamps),
    )
  }

  async #swap(slot: Slot, add: Slot['active'], withLog = this.#withLog): Promise<void> {
    const { plugins } = this.#context
    const remove = (slot.active ?? [])
      .map(({ name }) => name)
      .filter(name => plugins.names().includes(name))
    const replacing = slot.active?.find(
      ({ name, replaces }) =>
        replaces && remove.includes(name) && !add?.some(next => next.replaces === replaces),
    )
    // The session would have neither, and the one that was replaced may be a guard.
    if (replacing)
      throw new TaploopError(
        'plugin_not_allowed',
        `"${replacing.name}" took the place of "${replacing.replaces}", which cannot come back into an open session. Open the session again to go without it.`,
      )
    if (add || remove.length > 0) await withLog(entries => plugins.change({ add, remove, entries }))
    slot.active = add
    if (add) await slot.source.joined(add)
    // What another was refused for may be there now.
    for (const other of this.slots) if (other !== slot && other.refusal) other.offered = undefined
  }

  #report(slot: Slot): void {
    const problem = slot.source.problem ?? slot.refusal
    if (!problem) slot.told = undefined
    if (!problem || problem.message === slot.told) return
    slot.told = problem.message
    const message = problem.message + (slot.active ? '\nThe old version stays in use.' : '')
    this.#say(slot.source.skipped ? 'warning' : 'error', problem.code, message)
  }

  #say(level: 'info' | 'warning' | 'error', code: string, message: string): void {
    this.#context.agent.emit({ type: 'diagnostic', level, code, message })
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    this.#changing++
    const done = this.#last.then(work).finally(() => this.#changing--)
    this.#last = done.catch(() => {})
    return done
  }
}

const ofProject = ({ source }: Slot): boolean => source.found.origin === 'project'
