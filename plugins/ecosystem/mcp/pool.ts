import { Connection } from './connection.ts'
import { SignIn } from './oauth.ts'
import type { Address, McpOptions } from './types.ts'

/** A session's hold on a connection. */
export interface Lease {
  readonly connection: Connection
  /** If it was the last, resolves when the server's processes are gone. */
  release(): Promise<void>
}

/** What sessions must have in common to share a connection. */
interface Use {
  readonly folder: string
  /** Whether a person is there for the server's questions. */
  readonly mayAsk: boolean
}

/** One engine's connections, shared by the sessions that have the same folder and settings. */
export class Pool {
  readonly #connections = new Map<string, Connection>()
  readonly #signIns = new Map<string, SignIn>()
  readonly #options: McpOptions

  constructor(options: McpOptions) {
    this.#options = options
  }

  lease(name: string, address: Address, use: Use, watcher: () => void): Lease {
    const key = JSON.stringify([name, address, use])
    const { startTimeoutMs = 30_000 } = this.#options
    const connection =
      this.#connections.get(key) ??
      new Connection(address, startTimeoutMs, this.#signIn(address), use.mayAsk)
    this.#connections.set(key, connection)
    void connection.connect()
    connection.watchers.add(watcher)
    const release = async (): Promise<void> => {
      if (!connection.watchers.delete(watcher) || connection.watchers.size > 0) return
      this.#connections.delete(key)
      await connection.close()
    }
    return { connection, release }
  }

  #signIn(address: Address): SignIn | undefined {
    if (address.type === 'stdio' || new Headers(address.headers).has('authorization'))
      return undefined
    if (address.helper && !address.oauth) return undefined
    const key = JSON.stringify([address.url, address.oauth])
    const signIn = this.#signIns.get(key) ?? new SignIn(address, this.#options)
    this.#signIns.set(key, signIn)
    return signIn
  }
}
