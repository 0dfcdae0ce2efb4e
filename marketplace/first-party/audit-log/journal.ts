import { randomUUID } from 'node:crypto'
import { appendFile, mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import type { SessionInfo } from 'taploop'

const version = 1
/** How much waits in memory for the disk to recover. What is dropped leaves a gap in `seq`. */
const maxWaitingChars = 16_000_000

/** One session's records, in a file that nothing else writes to, so that it needs no lock. */
export class Journal {
  readonly #folder: string
  readonly #session: SessionInfo
  readonly #onFailure: (error: unknown) => void
  #waiting = ''
  #seq = 0
  #name = newName()
  #failing = false
  #writing: Promise<unknown> = Promise.resolve()

  constructor(folder: string, session: SessionInfo, onFailure: (error: unknown) => void) {
    this.#folder = folder
    this.#session = session
    this.#onFailure = onFailure
  }

  add(type: string, agentId: string, fields: object): void {
    const { id: sessionId, cwd, interactive, trusted } = this.#session
    if (this.#seq === 0 && type !== 'session')
      this.add('session', 'main', { cwd, interactive, trusted })
    const lead = { version, seq: ++this.#seq, time: new Date().toISOString(), sessionId, agentId }
    if (this.#failing && this.#waiting.length > maxWaitingChars) this.#waiting = ''
    this.#waiting += `${JSON.stringify({ ...lead, type, ...fields })}\n`
    void this.flush()
  }

  /** Resolves once all that was added is in the file. After a failure, it is tried again. */
  flush(): Promise<void> {
    const written = this.#writing.then(() => this.#write())
    this.#writing = written.catch(() => {})
    return written
  }

  async #write(): Promise<void> {
    const lines = this.#waiting
    if (lines === '') return
    this.#waiting = ''
    try {
      await mkdir(this.#folder, { recursive: true, mode: 0o700 })
      await appendFile(join(this.#folder, this.#name), lines, { mode: 0o600, flush: true })
      this.#failing = false
    } catch (error) {
      this.#waiting = lines + this.#waiting
      // The file may now end in half a line, which would spoil the next.
      this.#name = newName()
      if (!this.#failing) this.#onFailure(error)
      this.#failing = true
      throw error
    }
  }
}

/** Sorts by time, and holds nothing that a client chose. */
function newName(): string {
  return `${new Date().toISOString().replace(/[-:.]/g, '')}-${randomUUID().slice(0, 13)}.jsonl`
}
