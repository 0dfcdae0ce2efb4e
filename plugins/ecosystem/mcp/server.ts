import { type Agent, type JsonObject, messageOf } from 'taploop'
import type { CommandsService, ToolRegistry, UiService } from 'taploop/kit'
import { head, type McpServerInfo, type McpServerState, matchesWildcard } from 'taploop/kit'
import { awaitCallback } from './callback.ts'
import { emptyCatalogue } from './catalogue.ts'
import type { Connection } from './connection.ts'
import { elicit } from './elicitation.ts'
import type { Name, Names } from './names.ts'
import type { Declared, Place } from './policy.ts'
import type { Lease, Pool } from './pool.ts'
import { commandOf } from './prompts.ts'
import type { Resolved } from './settings.ts'
import { type Peer, toolOf } from './tools.ts'
import type { CallOptions, Listed, Person } from './types.ts'

/** What servers need of their session. */
export interface Host extends Place {
  readonly agent: Agent
  readonly pool: Pool
  readonly tools: ToolRegistry
  readonly names: Readonly<Record<'tool' | 'prompt', Names>>
  readonly callTimeoutMs: number
  readonly interactive: boolean
  ui(): UiService | undefined
  /** Whether the session has the access to finish a sign-in. */
  maySignIn(): boolean
  commands(): CommandsService | undefined
}

/** A server in one session: its tools and commands follow its connection. */
export class Server implements Peer {
  readonly name: string
  readonly connection: Connection
  readonly settings: Resolved
  /** Its tools and its commands by name, each with the function that removes it. */
  readonly tools = new Map<string, () => void>()
  readonly #prompts = new Map<string, () => void>()
  readonly #origin: string
  readonly #host: Host
  readonly #lease: Lease
  #catalogue = emptyCatalogue
  #problems: string[] = []
  #state: McpServerState | undefined
  #error: string | undefined
  #callback: { readonly url: string; stop(): void } | undefined

  constructor({ name, origin }: Declared, settings: Resolved, host: Host, changed: () => void) {
    this.name = name
    this.settings = settings
    this.#origin = origin
    this.#host = host
    const use = { folder: host.workspace.root, mayAsk: host.interactive && Boolean(host.ui()) }
    this.#lease = host.pool.lease(name, settings.address, use, () => {
      this.#follow()
      changed()
    })
    this.connection = this.#lease.connection
    for (const warning of settings.warnings) this.#warn('mcp_settings', warning)
    this.#follow()
  }

  request(method: string, params: JsonObject, options: CallOptions): Promise<JsonObject> {
    const timeout = this.settings.timeout ?? this.#host.callTimeoutMs
    const setting = this.settings.timeout ? '"timeout" in its entry' : 'callTimeoutMs'
    const person = this.#person
    return this.connection.request(method, params, { ...options, timeout, setting, person })
  }

  readonly #person: Person = async (question, signal) => {
    const ui = this.#host.ui()
    return ui ? elicit(ui, this.name, question, signal) : { action: 'cancel' }
  }

  get info(): McpServerInfo {
    const { state, stderr } = this.connection
    const { error, url } = this.#told
    return {
      name: this.name,
      origin: this.#origin,
      state,
      tools: [...this.tools.keys()],
      prompts: [...this.#prompts.keys()],
      errors: [...(error ? [error] : []), ...this.settings.warnings, ...this.#problems],
      stderr,
      ...(url && { authorizationUrl: url }),
    }
  }

  close(): Promise<void> {
    this.#unregister()
    this.#callback?.stop()
    return this.#lease.release()
  }

  /** A sign-in is offered only to a session that may finish it. */
  get #told(): { readonly error?: string; readonly url?: string } {
    const { state, error, signIn } = this.connection
    if (this.#host.maySignIn()) return { error, url: signIn?.pending?.url.href }
    const refusal = 'It needs a sign-in, which takes "admin" access. Ask whoever runs the engine.'
    return { error: state === 'unauthorized' ? refusal : error }
  }

  #follow(): void {
    const { state, catalogue } = this.connection
    const { error, url } = this.#told
    if (catalogue !== this.#catalogue) this.#register()
    this.#listenFor(state === 'unauthorized' ? url : undefined)
    if (error && error !== this.#error)
      this.#warn(state === 'connected' ? 'mcp_error' : `mcp_${state}`, error)
    this.#error = error
    if (state === this.#state) return
    this.#state = state
    const { name } = this
    if (state === 'unauthorized' && url)
      this.#host.agent.emit({ type: 'mcp.authorization', name, url })
    this.#host.agent.emit({ type: 'mcp.updated', name, state })
  }

  /** Only for a person at this machine. A tenant never makes the host listen. */
  #listenFor(url: string | undefined): void {
    if (url === this.#callback?.url) return
    this.#callback?.stop()
    this.#callback = undefined
    const port = this.connection.signIn?.port
    if (!url || !port || !this.#host.interactive || this.#host.confined) return
    const state = new URL(url).searchParams.get('state')
    const finish = async (query: URLSearchParams): Promise<void> => {
      await this.connection.redirected(query)
      this.#host.ui()?.notify(`You are signed in to ${this.name}.`)
    }
    const stop = awaitCallback(port, { state, finish }, ({ code }) =>
      this.#warn(
        'mcp_unauthorized',
        `Cannot listen for its sign-in on port ${port} (${code}). After you sign in, copy the browser's address and send: /mcp login ${this.name} ADDRESS`,
      ),
    )
    this.#callback = { url, stop }
  }

  #register(): void {
    this.#unregister()
    this.#catalogue = this.connection.catalogue
    const problems = [...this.#catalogue.problems]
    const wanted = this.settings.tools ?? ['*']
    for (const pattern of this.#catalogue.tools.length > 0 ? wanted : [])
      if (!this.#catalogue.tools.some(({ name }) => matchesWildcard(pattern, name)))
        problems.push(`Its "tools" names "${pattern}", which it does not have.`)
    const each = (kind: 'tool' | 'prompt', add: (item: Listed, name: Name) => unknown): void => {
      const items = this.#catalogue[`${kind}s`]
      const siblings = new Set(items.map(item => item.name))
      for (const item of items) {
        if (kind === 'tool' && !wanted.some(each => matchesWildcard(each, item.name))) continue
        try {
          add(item, this.#host.names[kind].of(this.name, item.name, siblings))
        } catch (error) {
          problems.push(head(`The ${kind} "${item.name}" is set aside: ${messageOf(error)}`, 500))
        }
      }
    }
    const { tools } = this.#host
    const commands = this.#host.commands()
    each('tool', (item, name) =>
      this.tools.set(name.full, tools.register(toolOf(this, item, name))),
    )
    each('prompt', (item, { full: name }) => {
      if (!commands) throw new Error('The engine has no slash commands.')
      this.#prompts.set(name, commands.register(commandOf(this, item, name)))
    })
    const fresh = problems.filter(problem => !this.#problems.includes(problem))
    this.#problems = problems
    for (const problem of fresh) this.#warn('mcp_set_aside', problem)
  }

  #unregister(): void {
    for (const registered of [this.tools, this.#prompts]) {
      for (const remove of registered.values()) remove()
      registered.clear()
    }
  }

  #warn(code: string, problem: string): void {
    const message = `MCP server "${this.name}" (${this.#origin}): ${problem}`
    this.#host.agent.emit({ type: 'diagnostic', level: 'warning', code, message })
  }
}
