import { randomBytes } from 'node:crypto'
import { mkdirSync, readdirSync, rmdirSync, statSync, unlinkSync, writeFileSync } from 'node:fs'
import { utimes } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { TaploopError } from 'taploop'
import {
  ifPossible,
  isOwnerRunning,
  ownerTag,
  runSyncYielding,
  unlessMissing,
} from 'taploop/kit/workspace'
import { sessionInUse } from './rules.ts'

const heartbeatMs = 10_000
const staleMs = 30_000

/**
 * The right to write one session. Each contender puts a file named for its process in the folder,
 * and then looks for rivals, so two can never both win. Unlike a lock that only expires, that of a
 * killed process is free at once, and that of a suspended one is never taken. Only other machines
 * go by the heartbeat.
 */
export class Lock {
  readonly #path: string
  readonly #id: string
  readonly #heartbeat = setInterval(() => this.#touch().catch(() => {}), heartbeatMs).unref()
  #touched = Date.now()

  private constructor(path: string, id: string) {
    this.#path = path
    this.#id = id
  }

  static async acquire(folder: string, id: string): Promise<Lock> {
    const name = `${ownerTag()}_${randomBytes(4).toString('hex')}`
    const path = join(folder, name)
    for (let attempt = 1; ; attempt++) {
      const rival = await runSyncYielding(() => {
        announce(path)
        return liveRival(folder, name)
      })
      if (!rival) return new Lock(path, id)
      withdraw(path)
      if (attempt === 3) throw sessionInUse(id, rival)
      // The rival may be a contender that is withdrawing too.
      await sleep(Math.random() * 30)
    }
  }

  /** Removes a lock that only dead processes hold, as one of a session that is never resumed. */
  static removeIfDead(folder: string): Promise<void> {
    return runSyncYielding(() => void ifPossible(() => liveRival(folder) ?? rmdirSync(folder)))
  }

  /** Whether heartbeats were missed, as when this process was frozen. */
  get isInDoubt(): boolean {
    return Date.now() - this.#touched >= 2 * heartbeatMs
  }

  /** Throws if another machine has taken over. */
  async confirm(): Promise<void> {
    await this.#touch().catch(cause => {
      const message = `Session "${this.#id}" was taken over elsewhere. Open it again.`
      throw new TaploopError('session_in_use', message, { cause })
    })
  }

  release(): Promise<void> {
    clearInterval(this.#heartbeat)
    return runSyncYielding(() => withdraw(this.#path))
  }

  async #touch(): Promise<void> {
    const now = new Date()
    await utimes(this.#path, now, now)
    this.#touched = now.getTime()
  }
}

function announce(path: string): void {
  for (let attempt = 1; ; attempt++) {
    try {
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
      writeFileSync(path, '', { mode: 0o600 })
      return
    } catch (error) {
      // A holder that leaves removes the empty folder, perhaps between these two steps.
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT' || attempt === 5) throw error
    }
  }
}

function withdraw(path: string): void {
  unlessMissing(() => unlinkSync(path))
  ifPossible(() => rmdirSync(dirname(path)))
}

/** Says where a live holder is, and clears away dead ones. */
function liveRival(folder: string, own?: string): string | undefined {
  for (const name of readdirSync(folder)) {
    if (name === own) continue
    const path = join(folder, name)
    const isRunning = isOwnerRunning(name)
    if (isRunning === undefined) {
      const touched = ifPossible(() => statSync(path))?.mtimeMs ?? 0
      if (Date.now() - touched < staleMs)
        return `on another machine (if that one died, it is free within ${staleMs / 1000} s)`
    } else if (isRunning) return `in process ${name.split('_')[1]} (its lock: ${folder})`
    unlessMissing(() => unlinkSync(path))
  }
  return undefined
}
