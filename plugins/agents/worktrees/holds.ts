import { randomUUID } from 'node:crypto'
import { inOrder, type WorkspaceService } from 'taploop/kit'
import { isOwnerRunning, ownerTag } from 'taploop/kit/workspace'

const heartbeatMs = 10_000
const staleMs = 30_000

interface Hold {
  readonly id: string
  readonly heartbeat: NodeJS.Timeout
  /** It lasts until this aborts. */
  signal: AbortSignal
}

/** Those of all sessions in this process, by id. */
const inProcess = new Map<string, Hold>()

const fileOf = (top: string): string => `${top}.state/hold-v1`

/**
 * Tells every session which trees are being made or worked in, by a file beside each. The hold of a
 * killed process is free at once. Only other machines go by the heartbeat.
 */
export class Holds {
  readonly #workspace: WorkspaceService
  /** By the top of the tree. */
  readonly #own = new Map<string, Hold>()

  constructor(workspace: WorkspaceService) {
    this.#workspace = workspace
  }

  async take(top: string, signal: AbortSignal): Promise<void> {
    await this.release(top)
    const id = randomUUID()
    const write = (): Promise<void> =>
      inOrder(this, () =>
        this.#workspace.write(fileOf(top), Buffer.from(`${ownerTag()} ${id} ${Date.now()}`)),
      )
    const beat = (): unknown => (hold.signal.aborted ? this.release(top) : write().catch(() => {}))
    const hold: Hold = { id, signal, heartbeat: setInterval(beat, heartbeatMs).unref() }
    this.#own.set(top, hold)
    inProcess.set(id, hold)
    await write()
  }

  /** Has a hold last until another signal aborts. */
  extend(top: string, signal: AbortSignal): void {
    const hold = this.#own.get(top)
    if (hold) hold.signal = signal
  }

  async release(top: string): Promise<void> {
    const hold = this.#own.get(top)
    if (!hold) return
    clearInterval(hold.heartbeat)
    this.#own.delete(top)
    inProcess.delete(hold.id)
    await inOrder(this, async () => {
      if ((await this.#read(top))[1] === hold.id) await this.#workspace.remove(fileOf(top))
    }).catch(() => {})
  }

  async isHeld(top: string): Promise<boolean> {
    const [owner, id = '', time] = await this.#read(top)
    if (!owner) return false
    if (owner === ownerTag()) return inProcess.get(id)?.signal.aborted === false
    return isOwnerRunning(owner) ?? Date.now() - Number(time) < staleMs
  }

  async #read(top: string): Promise<string[]> {
    const bytes = await this.#workspace.read(fileOf(top), 1000).catch(() => undefined)
    return new TextDecoder().decode(bytes).split(' ')
  }
}
