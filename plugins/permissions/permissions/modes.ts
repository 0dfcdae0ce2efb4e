import { type Agent, messageOf, TaploopError } from 'taploop'
import type { AccessLimitService, Mode, ModeAvailability, ModeControl } from 'taploop/kit'
import { defineState, stepFollows } from 'taploop/kit'
import { tellMode } from './mode-notes.ts'
import type { SessionSandbox } from './sandbox.ts'

/** Every mode. */
export const narrowestFirst: readonly Mode[] = [
  'plan',
  'default',
  'accept-edits',
  'sandboxed',
  'auto',
  'bypass',
]

/** The last mode in the log, and the last one other than `plan`. */
export const chosenModes = defineState<{ readonly last?: Mode; readonly working?: Mode }>({
  scope: 'session',
  initial: {},
  reduce: {
    'mode.chosen': ({ working }, { mode }) => ({
      last: mode,
      working: mode === 'plan' ? working : mode,
    }),
  },
})

/** What the host has set. */
export interface ModeOptions {
  readonly mode?: Mode
  readonly maxMode?: Mode
}

/** The mode that one session is in. */
export class Modes implements ModeControl {
  #current: Mode
  #working: Mode
  #configured: Mode
  #max: Mode
  /** The modes that cannot be set, each with the reason. */
  #disabled: Partial<Record<Mode, string>> | undefined
  #prefersSandbox = false
  /** Counts the calls of `set`, so that one which waits for its check cannot undo a later one. */
  #sets = 0
  readonly #main: Agent
  readonly #sandbox: SessionSandbox
  readonly #limit: AccessLimitService
  readonly #onChange: () => void
  #watchers: Set<() => void> | undefined

  constructor(
    main: Agent,
    { mode: configured = 'default', maxMode = 'bypass' }: ModeOptions,
    sandbox: SessionSandbox,
    limit: AccessLimitService,
    onChange: () => void,
  ) {
    this.#main = main
    this.#sandbox = sandbox
    this.#limit = limit
    this.#max = maxMode
    this.#configured = configured
    this.#current = configured
    this.#working = configured === 'plan' ? 'default' : configured
    this.#onChange = onChange
  }

  get current(): Mode {
    return this.#current
  }

  get working(): Mode {
    return this.#working
  }

  widens(mode: Mode): boolean {
    if (this.#isOwnChoice(mode)) return false
    // Where the host asked for `plan`, `working` is only a suggestion.
    const paused = this.#configured === 'plan' ? [] : [this.#working]
    return [this.#configured, this.#current, ...paused].every(had => exceeds(mode, had))
  }

  async availability(mode: Mode): Promise<ModeAvailability> {
    const needed = this.widens(mode) ? 'admin' : 'use'
    if (!this.#limit.allows(needed))
      return { available: false, reason: `The mode ${mode} needs "${needed}" access.` }
    return this.check(mode).then(
      () => ({ available: true }),
      error => ({ available: false, reason: messageOf(error) }),
    )
  }

  /** The modes for a menu, which a client may ask for often. */
  async list(): Promise<Mode[]> {
    const isListed = async (mode: Mode): Promise<boolean> =>
      mode === this.#current ||
      (!(mode === 'sandboxed' && this.#sandbox.hasFailed) &&
        (await this.availability(mode)).available)
    const listed = await Promise.all(narrowestFirst.map(isListed))
    return narrowestFirst.filter((_, at) => listed[at])
  }

  /** A log can narrow the configured mode, and widen it only where the session is confined. */
  async restore(): Promise<void> {
    const { working } = chosenModes.of(this.#main)
    if (working === 'sandboxed' && this.#isOwnChoice(working))
      await this.#sandbox.check().catch(() => {})
    this.#working = this.#usable(this.#kept(working) ?? narrower(this.#working, working))
    this.#change(this.#resumed(this.#current))
    await this.check(this.#current)
  }

  /** The host has other modes for its sessions. A chosen one counts as it does at a resume. */
  configure({ mode: wanted = 'default', maxMode = 'bypass' }: ModeOptions): void {
    this.#max = maxMode
    const mode = this.#usable(wanted === 'default' && this.#prefersSandbox ? 'sandboxed' : wanted)
    this.#leaveForbidden()
    if (mode === this.#configured) return
    const unplanned = mode === 'plan' ? 'default' : mode
    this.#configured = mode
    const working = this.#stored ? narrower(unplanned, this.#working) : unplanned
    this.#working = this.#usable(this.#kept(chosenModes.of(this.#main).working) ?? working)
    this.#change(this.#resumed(mode))
  }

  async preferSandbox(): Promise<void> {
    await this.check('sandboxed')
    this.#prefersSandbox = true
    this.configure({ mode: this.#configured, maxMode: this.#max })
  }

  disable(mode: Mode, reason: string): void {
    this.#disabled = { ...this.#disabled, [mode]: reason }
    this.#configured = this.#usable(this.#configured)
    this.#leaveForbidden()
  }

  watch(listener: () => void): () => void {
    this.#watchers = (this.#watchers ?? new Set()).add(listener)
    return () => this.#watchers?.delete(listener)
  }

  async check(mode: Mode): Promise<void> {
    this.#refuseDisabled(mode)
    if (mode === 'sandboxed') await this.#sandbox.check()
  }

  /** Takes effect, or throws, at once, unless a sandbox has yet to be checked. */
  set(mode: Mode): Promise<void> {
    this.#refuseDisabled(mode)
    const turn = ++this.#sets
    if (mode === 'sandboxed' && !this.#sandbox.works)
      return this.check(mode).then(() => (turn === this.#sets ? this.set(mode) : undefined))
    const stored = this.#store(mode)
    this.#change(mode)
    return stored
  }

  /** Tells an agent before its step what it must know of the mode. */
  tell(agent: Agent): Promise<void> | undefined {
    // No note would change anything for it, and that plan mode is over would be false.
    if (agent.traits.readOnly || !stepFollows(agent)) return undefined
    const tell = (): Promise<void> | undefined =>
      tellMode(agent, this.#current, this.#sandbox.isWorkspace)
    // A session that was only configured to plan must not come back wider either.
    return this.#current === 'plan' ? this.#store('plan').then(tell) : tell()
  }

  #refuseDisabled(mode: Mode): void {
    const reason = this.#disabled?.[mode]
    if (reason) throw new TaploopError('mode_disabled', reason)
    if (exceeds(mode, this.#max))
      throw new TaploopError(
        'mode_disabled',
        `The mode ${mode} is turned off, since "maxMode" of "permissions" is ${this.#max}.`,
      )
  }

  #leaveForbidden(): void {
    // Later, when the whole change has been made.
    for (const listener of this.#watchers ?? []) queueMicrotask(listener)
    this.#working = this.#usable(this.#working)
    this.#change(this.#usable(this.#current))
  }

  /**
   * A configured `plan` is how a host keeps a session to reading. `bypass` would also stop the
   * questions about the host's own tools and MCP servers, which run outside any confinement.
   */
  #isOwnChoice(mode: Mode): boolean {
    return this.#limit.confined && this.#configured !== 'plan' && mode !== 'bypass'
  }

  /** A server unloads an idle session, and its person must not have to choose again. */
  #kept(chosen: Mode | undefined): Mode | undefined {
    if (chosen === 'sandboxed' && !this.#sandbox.works) return undefined
    return chosen && this.#isOwnChoice(chosen) ? chosen : undefined
  }

  #resumed(configured: Mode): Mode {
    return this.#usable(this.#kept(this.#stored) ?? narrower(configured, this.#stored))
  }

  get #stored(): Mode | undefined {
    return chosenModes.of(this.#main).last
  }

  #usable(mode: Mode): Mode {
    const allowed = narrower(this.#max, mode)
    return this.#disabled?.[allowed] ? 'default' : allowed
  }

  #change(mode: Mode): void {
    if (mode === this.#current) return
    this.#current = mode
    if (mode !== 'plan') this.#working = mode
    this.#onChange()
    this.#main.emit({ type: 'mode.changed', mode })
  }

  async #store(mode: Mode): Promise<void> {
    if (mode === this.#stored) return
    await this.#main.append({ type: 'mode.chosen', mode })
  }
}

/** Whether a mode allows something that `max` does not. */
export function exceeds(mode: Mode, max: Mode): boolean {
  return narrower(max, mode) !== mode
}

function narrower(known: Mode, logged: Mode | undefined): Mode {
  // Each lets commands pass that the other asks about.
  if ([known, logged].sort().join() === 'auto,sandboxed') return 'accept-edits'
  return narrowestFirst.find(mode => mode === known || mode === logged) ?? known
}
