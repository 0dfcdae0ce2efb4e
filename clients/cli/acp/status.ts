import type { SessionUpdate } from '@agentclientprotocol/sdk'
import { errorInfo, type Session, type SessionEvent } from 'taploop'
import type { CommandInfo, SessionStore, UsageReport } from 'taploop/plugins'
import type { View } from './editor.ts'
import { reading, settingsOf } from './settings.ts'

/** Commands have no event of their own: they change with servers, and with plugins between steps. */
const staleAfter = /^(usage|turn\.ended|compaction\.ended|model?\.changed|mcp\.updated)$/

/** Keeps the editor's copy of a session's mode, options, commands, usage and title up to date. */
export class Status {
  readonly #view: View
  readonly #store: SessionStore
  readonly #session: () => Session
  /** The last update of each kind, as JSON. */
  readonly #sent = new Map<string, string>()
  #last: Promise<void> = Promise.resolve()
  #isDue = false
  #title: string | undefined

  constructor(view: View, store: SessionStore, session: () => Session) {
    this.#view = view
    this.#store = store
    this.#session = session
  }

  take({ type }: SessionEvent): void {
    if (staleAfter.test(type)) void this.refresh()
  }

  /** Sends what has changed. One look runs at a time, so that an older one never wins. */
  refresh(): Promise<void> {
    if (this.#isDue) return this.#last
    this.#isDue = true
    this.#last = this.#last.then(async () => {
      this.#isDue = false
      try {
        for await (const update of this.#look(this.#session())) this.#send(update)
      } catch (error) {
        const { code, message } = errorInfo(error)
        if (code !== 'session_closed') this.#view.tell('warning', message)
      }
    })
    return this.#last
  }

  #send(update: SessionUpdate): void {
    const json = JSON.stringify(update)
    if (this.#sent.get(update.sessionUpdate) !== json) this.#view.show(update)
    this.#sent.set(update.sessionUpdate, json)
  }

  async *#look(session: Session): AsyncIterable<SessionUpdate> {
    const { modes, configOptions } = await settingsOf(session)
    if (modes) yield { sessionUpdate: 'current_mode_update', currentModeId: modes.currentModeId }
    if (configOptions) yield { sessionUpdate: 'config_option_update', configOptions }

    const commands = (await reading<CommandInfo[]>(session, 'command.list')) ?? []
    const availableCommands = commands.map(({ name, description, argumentHint: hint }) => ({
      name,
      description,
      input: hint ? { hint } : undefined,
    }))
    yield { sessionUpdate: 'available_commands_update', availableCommands }

    // It may ask a server for the model's window, which a session that only opens should not do.
    if (session.messages.length === 0 && !this.#sent.has('usage_update')) return
    const usage = await reading<UsageReport>(session, 'usage.get')
    if (usage?.context.window) {
      const isPriced = usage.models.some(({ cost }) => cost !== undefined)
      const cost = isPriced ? { amount: usage.total.cost, currency: 'USD' } : undefined
      const { tokens: used, window: size } = usage.context
      yield { sessionUpdate: 'usage_update', used, size, cost }
    }

    this.#title ||= (await this.#store.find(session.id))?.title
    if (this.#title) yield { sessionUpdate: 'session_info_update', title: this.#title }
  }
}
