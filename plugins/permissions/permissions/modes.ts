import { type Agent, TaploopError } from 'taploop'
import {
  appendNote,
  defineState,
  isNote,
  type Mode,
  type ModeControl,
  stepFollows,
} from 'taploop/kit'

const narrowestFirst: readonly Mode[] = ['plan', 'default', 'accept-edits', 'auto', 'bypass']

const source = 'permissions'
const planOn =
  'Plan mode is on: edits, and commands that do more than read, are denied. ' +
  'Find out what you need, and present what you would change, with a tool for plans if you have one.'
const planOff = 'Plan mode is over. You may edit files and run commands again.'

/** The last mode in the log, and the last one other than `plan`. */
export const chosenModes = defineState<{ readonly last?: Mode; readonly working?: Mode }>({
  scope: 'session',
  initial: {},
  reduce(chosen, entry) {
    if (entry.type !== 'mode.chosen') return chosen
    return { last: entry.mode, working: entry.mode === 'plan' ? chosen.working : entry.mode }
  },
})

/** The mode that one session is in. */
export class Modes implements ModeControl {
  #current: Mode
  #working: Mode
  #configured: Mode
  /** The modes that cannot be set, each with the reason. */
  #disabled: Partial<Record<Mode, string>> | undefined
  readonly #main: Agent
  readonly #onChange: () => void

  constructor(main: Agent, configured: Mode, onChange: () => void) {
    this.#main = main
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
    // Where the host asked for `plan`, `working` is only a suggestion.
    const paused = this.#configured === 'plan' ? [] : [this.#working]
    return [this.#configured, this.#current, ...paused].every(had => narrower(had, mode) !== mode)
  }

  /** A log can narrow the configured mode, and never widen it. */
  restore(): void {
    const { working } = chosenModes.of(this.#main)
    this.#working = this.#usable(narrower(this.#working, working))
    this.#change(this.#usable(narrower(this.#current, this.#stored)))
  }

  /** The host has another mode for its sessions. As at a resume, a chosen one can only narrow it. */
  configure(wanted: Mode): void {
    const mode = this.#usable(wanted)
    if (mode === this.#configured) return
    const unplanned = mode === 'plan' ? 'default' : mode
    this.#configured = mode
    this.#working = this.#stored ? narrower(unplanned, this.#working) : unplanned
    this.#change(this.#usable(narrower(mode, this.#stored)))
  }

  disable(mode: Mode, reason: string): void {
    this.#disabled = { ...this.#disabled, [mode]: reason }
    this.#configured = this.#usable(this.#configured)
    this.#working = this.#usable(this.#working)
    this.#change(this.#usable(this.#current))
  }

  /** Takes effect, or throws, at once. Resolves when it is stored. */
  set(mode: Mode): Promise<void> {
    const reason = this.#disabled?.[mode]
    if (reason) throw new TaploopError('mode_disabled', reason)
    const stored = this.#store(mode)
    this.#change(mode)
    return stored
  }

  /**
   * Tells an agent before its step that plan mode has begun or ended. Going by its history makes
   * this hold for a sub-agent, and after a resume or a compaction.
   */
  async tell(agent: Agent): Promise<void> {
    // Neither note would change anything for it, and the second would be false.
    if (agent.traits.readOnly) return
    if (!stepFollows(agent)) return
    const planning = this.#current === 'plan'
    // A session that was only configured to plan must not come back wider either.
    if (planning) await this.#store('plan')
    const note = agent.messages.findLast(each => isNote(each, source))
    const believed = note !== undefined && isNote(note, source, planOn)
    if (planning !== believed) await appendNote(agent, source, planning ? planOn : planOff)
  }

  get #stored(): Mode | undefined {
    return chosenModes.of(this.#main).last
  }

  #usable(mode: Mode): Mode {
    return this.#disabled?.[mode] ? 'default' : mode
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

function narrower(known: Mode, logged: Mode | undefined): Mode {
  return narrowestFirst.find(mode => mode === known || mode === logged) ?? known
}
