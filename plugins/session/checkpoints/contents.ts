import { createHash, randomUUID } from 'node:crypto'
import { promisify } from 'node:util'
import { deflate, inflate } from 'node:zlib'
import { type Agent, type Entries, type Entry, TaploopError } from 'taploop'
import type { FileState } from 'taploop/kit'

/** The state of a file with these bytes. */
export function stateOf(bytes: Uint8Array): FileState & { readonly id: string } {
  return { type: 'file', id: createHash('sha256').update(bytes).digest('hex') }
}

/** The permission bits of a state, if they are known. */
export function modeOf(state: FileState): number | undefined {
  return 'mode' in state ? state.mode : undefined
}

/** The same contents, with these permission bits. */
export function withMode(state: FileState, mode: number | undefined): FileState {
  return state.type === 'file' || state.type === 'secret' ? { ...state, mode } : state
}

/** Keeps the bytes of files: in the log or, for those that the agent may not read, in memory. */
export class Contents {
  readonly #main: Agent
  readonly #stored = new Set<string>()
  /** By a random id, since a digest in the log would let a guess at the secret be checked. */
  readonly #secrets = new Map<string, { readonly sha256: string; readonly bytes: Buffer }>()
  #room: number

  constructor(main: Agent, maxBytes: number) {
    this.#main = main
    this.#room = maxBytes
  }

  /** Takes note of an entry from before a resume. */
  take(entry: Entries['checkpoint.content']): void {
    this.#stored.add(entry.sha256)
    this.#room -= entry.data.length
  }

  /** Resolves once the bytes are stored. With `always`, they are kept even if there is no room. */
  async keep(bytes: Buffer, always: boolean): Promise<FileState> {
    const state = stateOf(bytes)
    if (this.#stored.has(state.id)) return state
    const data = (await promisify(deflate)(bytes)).toString('base64')
    if (!this.#reserve(data.length, always)) return { ...state, type: 'omitted', why: 'no_room' }
    // The log offers a failed entry again, ahead of any that relies on it.
    this.#stored.add(state.id)
    await this.#main.append({ type: 'checkpoint.content', sha256: state.id, data })
    return state
  }

  /** Like `keep`, until the session closes. */
  keepSecret(bytes: Buffer, always: boolean): FileState {
    const sha256 = stateOf(bytes).id
    for (const [id, kept] of this.#secrets)
      if (kept.sha256 === sha256) return { type: 'secret', id }
    if (!this.#reserve(bytes.length, always)) return { type: 'omitted', why: 'no_room' }
    const id = randomUUID()
    this.#secrets.set(id, { sha256, bytes })
    return { type: 'secret', id }
  }

  /** What two states share if they hold the same. One that cannot be compared has none. */
  keyOf(state: FileState): string | undefined {
    if (state.type === 'absent') return 'absent'
    return state.type === 'secret' ? (this.#secrets.get(state.id)?.sha256 ?? state.id) : state.id
  }

  /** Whether two states are known to hold the same. */
  same(one: FileState, other: FileState): boolean {
    return this.keyOf(one) !== undefined && this.keyOf(one) === this.keyOf(other)
  }

  /** Whether it is a secret from before a resume. */
  isLost(state: FileState): boolean {
    return state.type === 'secret' && !this.#secrets.has(state.id)
  }

  /** The bytes of a state that was kept, or `undefined` for a file that was absent. */
  async bytesOf(state: FileState, log: readonly Entry[]): Promise<Buffer | undefined> {
    if (state.type === 'absent') return undefined
    const secret = this.#secrets.get(state.id ?? '')
    if (secret) return secret.bytes
    const entry = log.find(each => each.type === 'checkpoint.content' && each.sha256 === state.id)
    const packed = entry?.type === 'checkpoint.content' ? entry.data : ''
    const bytes = await promisify(inflate)(Buffer.from(packed, 'base64')).catch(() => undefined)
    if (bytes && stateOf(bytes).id === state.id) return bytes
    const message = `The log has lost the contents ${state.id}, so nothing was changed.`
    throw new TaploopError('log_damaged', message)
  }

  #reserve(size: number, always: boolean): boolean {
    if (size > this.#room && !always) return false
    this.#room -= size
    return true
  }
}
