import type {
  ContentBlock,
  McpServer,
  PromptResponse,
  ResumeSessionResponse,
  SetSessionConfigOptionResponse,
  StopReason,
} from '@agentclientprotocol/sdk'
import {
  abortable,
  type Engine,
  type JsonObject,
  messageOf,
  type Session,
  type SessionEvent,
  type TurnResult,
} from 'taploop'
import type { SessionStore } from 'taploop/plugins'
import { decideTrust } from '../setup/trust.ts'
import { withoutGuardedFiles } from './attachments.ts'
import { Cancelled, type View } from './editor.ts'
import { requestError } from './errors.ts'
import type { Originals } from './files.ts'
import { contentOf } from './prompt.ts'
import { Requests } from './requests.ts'
import { changeSetting, modeOf, settingsOf } from './settings.ts'
import { Status } from './status.ts'
import { Transcript } from './transcript.ts'
import { askTrust } from './trust.ts'

/** What a thread is made of. */
export interface ThreadSetup {
  readonly id: string
  readonly cwd: string
  readonly home: string
  readonly store: SessionStore
  readonly engine: Engine
  readonly view: View
  readonly originals: Originals
  readonly mcpServers: readonly McpServer[]
}

/** A session as the editor knows it. Trusting its folder puts another `Session` behind it. */
export class Thread {
  readonly #setup: ThreadSetup
  readonly #transcript: Transcript
  readonly #requests: Requests
  readonly #status: Status
  #session: Session
  /** Settles when `#session` is open again. */
  #reopening: Promise<unknown> = Promise.resolve()
  /** Prompts keep their order. A cancel leaves the question of trust for the next one. */
  #preparing: Promise<unknown> = Promise.resolve()
  #isTrustSettled = false
  /** Each cancel uses one up. */
  #cancelling = new AbortController()
  #prompts = 0

  static async open(setup: ThreadSetup): Promise<Thread> {
    const { engine, id, cwd, home } = setup
    const trusted = await decideTrust(home, cwd, { flag: false, canAsk: false })
    return new Thread(setup, await engine.openSession({ id, cwd, interactive: true, trusted }))
  }

  private constructor(setup: ThreadSetup, session: Session) {
    const { view, cwd, originals, store } = setup
    this.#setup = setup
    this.#session = session
    this.#transcript = new Transcript(view, cwd, originals)
    this.#status = new Status(view, store, () => this.#session)
    this.#requests = new Requests({
      view,
      calls: this.#transcript.calls,
      call: (action, args) => this.#session.call(action, args),
      cancel: () => this.cancel(),
    })
    this.#follow(session)
  }

  /** Its modes and options, for the response that opens it. */
  async settings(): Promise<ResumeSessionResponse> {
    await this.#status.refresh()
    return settingsOf(this.#session)
  }

  async set(id: string, value: string | boolean): Promise<SetSessionConfigOptionResponse> {
    await this.#reopening
    await changeSetting(this.#session, id, value)
    return { configOptions: (await this.settings()).configOptions ?? [] }
  }

  async prompt(blocks: readonly ContentBlock[], request: AbortSignal): Promise<PromptResponse> {
    const { signal } = this.#cancelling
    const cancel = (): void => void this.cancel()
    request.addEventListener('abort', cancel)
    // An editor may drop what it is asked between prompts, and this input would wait behind that.
    if (this.#prompts++ === 0) this.#requests.repeat()
    try {
      const prepare = async (): Promise<ContentBlock[]> => {
        await this.#settleTrust(signal)
        return withoutGuardedFiles(blocks, this.#session, this.#setup.view)
      }
      const prepared = this.#preparing.then(prepare, prepare)
      this.#preparing = prepared
      const shown = await prepared
      signal.throwIfAborted()
      const result = await this.#session.send(contentOf(shown))
      // It may wait for a model server, which a cancel must not.
      await abortable(this.#status.refresh(), signal, 1000)
      signal.throwIfAborted()
      return { stopReason: stopReasonOf(result) }
    } catch (error) {
      if (error instanceof Cancelled || signal.aborted) return { stopReason: 'cancelled' }
      throw error
    } finally {
      this.#prompts--
      request.removeEventListener('abort', cancel)
    }
  }

  cancel(): Promise<void> {
    this.#cancelling.abort()
    this.#cancelling = new AbortController()
    return this.#session.interrupt()
  }

  async close(): Promise<void> {
    await this.cancel()
    await this.#reopening
    await this.#session.close()
  }

  #follow(session: Session): void {
    const { view, mcpServers } = this.#setup
    session.on(event => {
      if (!this.#isForPrompt(event)) this.#transcript.take(event)
      this.#requests.take(event)
      this.#status.take(event)
    })
    // Not awaited: the first request to the model waits for servers, and nothing else need.
    for (const server of mcpServers)
      session.call('mcp.add', { name: server.name, server: entryOf(server) }).catch(error => {
        if (error?.code === 'session_closed') return
        view.tell('warning', `MCP server "${server.name}" is skipped. ${messageOf(error)}`)
      })
  }

  /** A failure is the error of the prompt that waits for it, and is not told twice. */
  #isForPrompt(event: SessionEvent): boolean {
    return event.type === 'turn.ended' && event.status === 'failed' && this.#prompts > 0
  }

  /** An editor can be asked only about a session that it knows, hence not while one opens. */
  async #settleTrust(signal: AbortSignal): Promise<void> {
    // A cancel leaves the project's plugins to start, however long that takes.
    await abortable(this.#reopening, signal)
    if (this.#session.trusted || this.#isTrustSettled) return
    if (await askTrust(this.#setup, signal)) {
      signal.throwIfAborted()
      const reopening = this.#reopenTrusted()
      this.#reopening = reopening.catch(() => {})
      await abortable(reopening, signal)
    }
    this.#isTrustSettled = true
  }

  async #reopenTrusted(): Promise<void> {
    const { engine, id, cwd } = this.#setup
    // It is closed already if an earlier try failed, as on a broken plugin of the project's.
    const mode = await modeOf(this.#session).catch(() => undefined)
    await this.#session.close()
    this.#session = await engine.openSession({ id, cwd, interactive: true, trusted: true })
    this.#follow(this.#session)
    // Opening narrows the mode to the configured one.
    if (mode) await this.#session.call('mode.set', { mode })
  }
}

function stopReasonOf({ status, error }: TurnResult): StopReason {
  if (status === 'failed') throw requestError(error ?? { code: 'internal', message: 'It failed.' })
  if (status === 'interrupted') return 'cancelled'
  if (status === 'limit')
    return /^(output|token|cost)_limit$/.test(error?.code ?? '')
      ? 'max_tokens'
      : 'max_turn_requests'
  // A person's own no has no error, and an editor would take `refusal` as a reason to hide the turn.
  return status === 'refused' && error ? 'refusal' : 'end_turn'
}

/** An editor's server as `.mcp.json` would have it. */
function entryOf(server: McpServer): JsonObject {
  const byName = (pairs: readonly { name: string; value: string }[]): JsonObject =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, value]))
  return 'url' in server
    ? { type: server.type, url: server.url, headers: byName(server.headers) }
    : { command: server.command, args: server.args, env: byName(server.env) }
}
