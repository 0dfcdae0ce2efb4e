import { messageOf, TaploopError } from 'taploop'
import type { McpServerInfo, Tool } from 'taploop/kit'
import type { Declared } from './policy.ts'
import { resourceTools } from './resources.ts'
import { searchTools } from './search.ts'
import { type Host, Server } from './server.ts'
import { resolveServer } from './settings.ts'

const precedence = ['session', 'options', 'project', 'user']
const rank = ({ scope, bundle }: Declared): number => precedence.indexOf(scope) + (bundle ? 4 : 0)

/** A session's servers: those that are declared, and of them those that run. */
export class Servers {
  readonly #host: Host
  readonly #declared = new Set<Declared>()
  readonly #running = new Map<Declared, Server>()
  /** Sets of our own tools, each registered while it has a use. */
  readonly #helpers = new Map<readonly Tool<unknown>[], (() => void)[]>()
  readonly #search: readonly Tool<unknown>[]
  readonly #resources = resourceTools(() => this.#withResources)
  #skipped = new Map<Declared, string>()
  #closing: Promise<unknown> = Promise.resolve()
  #phase: 'new' | 'open' | 'closed' = 'new'

  constructor(host: Host) {
    this.#host = host
    this.#search = searchTools(host.tools, name => this.owns(name))
  }

  get running(): Server[] {
    return [...this.#running.values()].sort((a, b) => (a.name < b.name ? -1 : 1))
  }

  /** Whether a tool is this plugin's. */
  owns(name: string): boolean {
    for (const server of this.#running.values()) if (server.tools.has(name)) return true
    return [...this.#helpers.keys()].some(tools => tools.some(tool => tool.name === name))
  }

  /** Returns a function that takes them away. */
  add(declared: readonly Declared[]): () => void {
    for (const each of declared) this.#declared.add(each)
    this.#reconcile()
    return () => {
      for (const each of declared) this.#declared.delete(each)
      this.#reconcile()
    }
  }

  /** Adds a server in place of any of its name, or throws why it cannot be used. */
  replace(declared: Declared): void {
    resolveServer(declared, this.#host)
    this.#forget(declared.name)
    this.add([declared])
  }

  async remove(name: string): Promise<void> {
    if (!this.#forget(name)) throw this.#unknown(name)
    this.#reconcile()
    await this.#closing
  }

  named(name: string): Server {
    const server = this.running.find(each => each.name === name)
    if (!server) throw this.#unknown(name)
    return server
  }

  list(): McpServerInfo[] {
    const skipped = [...this.#skipped].map(([{ name, origin }, reason]): McpServerInfo => {
      return {
        name,
        origin,
        state: 'skipped',
        tools: [],
        prompts: [],
        errors: [reason],
        stderr: '',
      }
    })
    return [...this.running.map(server => server.info), ...skipped]
  }

  /** Resolves when every server has started or failed to. */
  async started(): Promise<void> {
    await Promise.all(this.running.map(({ connection }) => connection.settled()))
  }

  open(): void {
    if (this.#phase === 'new') this.#phase = 'open'
    this.#reconcile()
  }

  async close(): Promise<void> {
    this.#declared.clear()
    this.#reconcile()
    this.#phase = 'closed'
    await this.#closing
  }

  get #withResources(): Server[] {
    return this.running.filter(server => server.connection.catalogue.resources)
  }

  #forget(name: string): boolean {
    const named = [...this.#declared].filter(each => each.name === name)
    for (const each of named) this.#declared.delete(each)
    return named.length > 0
  }

  #unknown(name: string): TaploopError {
    const names = this.running.map(server => server.name).join(', ') || 'none'
    return new TaploopError('unknown_mcp_server', `No MCP server "${name}" is in use (${names}).`)
  }

  /** Among equals the later one wins. One that is refused takes no other's place. */
  #reconcile(): void {
    if (this.#phase !== 'open') return
    const before = this.#skipped
    this.#skipped = new Map()
    const winners = new Map<string, Declared>()
    for (const declared of [...this.#declared].reverse().sort((a, b) => rank(a) - rank(b))) {
      try {
        resolveServer(declared, this.#host)
        const winner = winners.get(declared.name)
        if (winner) throw new TaploopError('mcp_shadowed', `The one in ${winner.origin} is used.`)
        winners.set(declared.name, declared)
      } catch (error) {
        const { code, message: reason } = error as TaploopError
        this.#skipped.set(declared, reason)
        if (before.has(declared)) continue
        this.#warn(code, `MCP server "${declared.name}" (${declared.origin}) is skipped. ${reason}`)
      }
    }
    for (const [declared, server] of this.#running) {
      if (winners.get(declared.name) === declared) continue
      this.#running.delete(declared)
      this.#closing = Promise.all([this.#closing, server.close()])
    }
    for (const declared of winners.values()) {
      if (this.#running.has(declared)) continue
      const settings = resolveServer(declared, this.#host)
      const server = new Server(declared, settings, this.#host, () => this.#offerHelpers())
      this.#running.set(declared, server)
    }
    this.#offerHelpers()
  }

  #offerHelpers(): void {
    this.#offer(this.#search, this.#running.size > 0)
    this.#offer(this.#resources, this.#withResources.length > 0)
  }

  #offer(tools: readonly Tool<unknown>[], wanted: boolean): void {
    if (wanted === this.#helpers.has(tools)) return
    for (const remove of this.#helpers.get(tools) ?? []) remove()
    if (this.#helpers.delete(tools)) return
    const removers: (() => void)[] = []
    this.#helpers.set(tools, removers)
    try {
      for (const tool of tools) removers.push(this.#host.tools.register(tool))
    } catch (error) {
      this.#warn('mcp_set_aside', messageOf(error))
    }
  }

  #warn(code: string, message: string): void {
    this.#host.agent.emit({ type: 'diagnostic', level: 'warning', code, message })
  }
}
