import { randomUUID } from 'node:crypto'
import { promisify } from 'node:util'
import { deflate, deflateSync, inflate } from 'node:zlib'
import { type Agent, type Entry, TaploopError } from 'taploop'
import { type BlobStore, type FileState, yieldThread } from 'taploop/kit'
import { bufferOf, sha256Of } from 'taploop/kit/tools'
import { ifPossible, runSyncYielding } from 'taploop/kit/workspace'
import { applyDelta, deltaOf } from './delta.ts'

/** Contents that together take more than this, deflated, go into a blob. */
const maxLoggedBytes = 16 * 1024
/** A blob is read whole, so one is begun anew at this size. */
const blobBytes = 4 * 1024 * 1024
/** Reading contents applies each delta since they were last stored whole. */
const maxDeltas = 200
/** A delta up to this size is not deflated. It starts with `[`, as nothing deflated does. */
const maxPlainBytes = 1024

/** The state of a file with these bytes. */
export function stateOf(bytes: Buffer): { readonly type: 'file'; readonly id: string } {
  return { type: 'file', id: sha256Of(bytes) }
}

/** The permission bits of a state, if they are known. */
export function modeOf(state: FileState): number | undefined {
  return 'mode' in state ? state.mode : undefined
}

/** The same contents, with these permission bits. */
export function withMode(state: FileState, mode: number | undefined): FileState {
  const hasMode = state.type === 'file' || state.type === 'secret' || state.type === 'folder'
  return hasMode ? { ...state, mode } : state
}

/** What is at a path at one time. */
export interface Snapshot {
  readonly state: FileState
  readonly bytes?: Buffer
}

/** Gives the bytes of a state that was kept, or `undefined` for what is no file. */
export type ReadContents = (state: FileState) => Promise<Buffer | undefined>

/** Where a session's contents are stored. */
export interface ContentsHome {
  readonly sessionId: string
  readonly main: Agent
  blobs(): BlobStore | undefined
  readLog(): Promise<readonly Entry[]>
}

type Place =
  | { readonly seq: number }
  | { readonly blob: string; readonly start: number; readonly size: number }

/** Contents that are kept. */
interface Stored {
  /** Absent while they wait for a flush, or are in an entry that the log has yet to store. */
  place?: Place
  /** The contents that they are a delta of. */
  readonly base: string | undefined
  /** How many deltas lead to them. */
  readonly depth: number
  /** Whether all that they are made from is in the store. Not known yet after a resume. */
  isIntact?: boolean
}

/** Keeps the bytes of files: in the store or, for those that the agent may not read, in memory. */
export class Contents {
  /** How many more bytes the session may keep. */
  room: number
  readonly #home: ContentsHome
  readonly #stored = new Map<string, Stored>()
  /** Whether each blob that was looked at since a resume is intact. */
  readonly #checkedBlobs = new Map<string, boolean>()
  /** Deflated, until the next flush. */
  readonly #waiting = new Map<string, Buffer>()
  #waitingBytes = 0
  /** By a random id, since a digest in the log would let a guess at the secret be checked. */
  readonly #secrets = new Map<string, { readonly sha256: string; readonly bytes: Buffer }>()
  readonly #secretIds = new Map<string, string>()

  constructor(home: ContentsHome, maxBytes: number) {
    this.#home = home
    this.room = maxBytes
  }

  /** Takes note of a stored entry, from before a resume or since. */
  take(entry: Entry): void {
    const note = (sha256: string, size: number, place: Place, base?: string): void => {
      const known = this.#stored.get(sha256)
      const stored = known && known.base === base ? known : this.#note(sha256, size, base)
      stored.place = place
    }
    if (entry.type === 'checkpoint.content')
      note(entry.sha256, entry.data.length, { seq: entry.seq }, entry.base)
    if (entry.type !== 'checkpoint.blob') return
    let start = 0
    for (const [sha256, size, base] of entry.contents) {
      note(sha256, size, { blob: entry.name, start, size }, base)
      start += size
    }
  }

  /**
   * Keeps the bytes from the next `flush` on, if that leaves `spare` bytes of room. If the file's
   * contents from `before` are kept and are like them, only the difference is.
   */
  async add(bytes: Buffer, spare: number, before?: Snapshot): Promise<FileState> {
    const state = stateOf(bytes)
    if (await this.#isIntact(state.id)) return state
    const noRoom = { ...state, type: 'omitted', why: 'no_room' } as const
    if (this.room <= spare) return noRoom
    const base = before?.state.type === 'file' ? before.state.id : ''
    // What was lost is stored whole, since earlier deltas may be of it.
    const mayBeDelta =
      !this.#stored.has(state.id) &&
      (this.#stored.get(base)?.depth ?? maxDeltas) < maxDeltas &&
      (await this.#isIntact(base))
    const delta = before?.bytes && mayBeDelta ? await deltaOf(before.bytes, bytes) : bytes
    const isDelta = delta.length < bytes.length / 2
    const isPlain = isDelta && delta.length <= maxPlainBytes
    const packed = isPlain ? delta : await pack(isDelta ? delta : bytes)
    if (this.room - packed.length < spare) return noRoom
    this.#note(state.id, packed.length, isDelta ? base : undefined).isIntact = true
    this.#waiting.set(state.id, packed)
    this.#waitingBytes += packed.length
    if (this.#waitingBytes >= blobBytes) await this.flush()
    return state
  }

  /** Resolves once all that was added is stored. */
  async flush(): Promise<void> {
    if (this.#waiting.size === 0) return
    const { main, sessionId } = this.#home
    const waiting = [...this.#waiting].map(([sha256, packed]) => {
      return { sha256, packed, base: this.#stored.get(sha256)?.base }
    })
    const blobs = this.#waitingBytes > maxLoggedBytes ? this.#home.blobs() : undefined
    if (blobs) {
      const bytes = Buffer.concat([...this.#waiting.values()])
      const name = sha256Of(bytes)
      await blobs.put(sessionId, name, bytes)
      const contents = waiting.map(({ sha256, packed: { length }, base }) =>
        base ? ([sha256, length, base] as const) : ([sha256, length] as const),
      )
      this.#settle()
      await main.append({ type: 'checkpoint.blob', name, contents })
      return
    }
    this.#settle()
    await Promise.all(
      waiting.map(({ sha256, packed, base }) => {
        const data = packed.toString('base64')
        this.room -= data.length - packed.length
        return main.append({ type: 'checkpoint.content', sha256, data, base })
      }),
    )
  }

  /** Keeps the bytes until the session closes. With `always`, even if there is no room. */
  keepSecret(bytes: Buffer, always: boolean): FileState {
    const sha256 = sha256Of(bytes)
    const known = this.#secretIds.get(sha256)
    if (known) return { type: 'secret', id: known }
    if (bytes.length > this.room && !always) return { type: 'omitted', why: 'no_room' }
    this.room -= bytes.length
    const id = randomUUID()
    this.#secrets.set(id, { sha256, bytes })
    this.#secretIds.set(sha256, id)
    return { type: 'secret', id }
  }

  /** Whether these contents have been kept as a secret. An empty file tells nothing. */
  isSecret(sha256: string): boolean {
    return Boolean(this.#secrets.get(this.#secretIds.get(sha256) ?? '')?.bytes.length)
  }

  /** What two states share if they hold the same. One that cannot be compared has none. */
  keyOf(state: FileState): string | undefined {
    if (state.type === 'absent' || state.type === 'folder') return state.type
    if (state.type === 'link') return `link to ${state.target}`
    return state.type === 'secret' ? (this.#secrets.get(state.id)?.sha256 ?? state.id) : state.id
  }

  /** Whether two states are known to hold the same. */
  same(one: FileState, other: FileState): boolean {
    return this.keyOf(one) !== undefined && this.keyOf(one) === this.keyOf(other)
  }

  /** Whether their permission bits do not differ either. */
  unchanged(one: FileState, other: FileState): boolean {
    const [first, second] = [modeOf(one), modeOf(other)]
    return this.same(one, other) && (first ?? second) === (second ?? first)
  }

  /** Whether it is anything but a secret that was never read, or one from before a resume. */
  holds(state: FileState): boolean {
    return state.type !== 'secret' || this.#secrets.has(state.id)
  }

  /** It holds on to the log and to the last blobs, so let go of it soon. */
  reader(): ReadContents {
    const { sessionId } = this.#home
    let log: Promise<readonly Entry[]> | undefined
    const blobs = new Map<string, Uint8Array | undefined>()

    const packedAt = async (place: Place): Promise<Uint8Array | undefined> => {
      if ('seq' in place) {
        log ??= this.#home.readLog()
        const entry = (await log)[place.seq - 1]
        return entry?.type === 'checkpoint.content' ? Buffer.from(entry.data, 'base64') : undefined
      }
      if (!blobs.has(place.blob)) {
        if (blobs.size >= 32) blobs.clear()
        blobs.set(place.blob, await this.#home.blobs()?.get(sessionId, place.blob))
      }
      return blobs.get(place.blob)?.subarray(place.start, place.start + place.size)
    }

    /** Gives the id of what is lost, if anything is. */
    const piecesOf = async (id: string): Promise<Buffer[] | string> => {
      const stored = this.#stored.get(id)
      if (!stored?.place || !this.#hasBase(stored)) return id
      // The base comes first, so that large deltas are not all in memory at once.
      const old = stored.base === undefined ? undefined : await piecesOf(stored.base)
      if (typeof old === 'string') return old
      const packed = await packedAt(stored.place)
      const bytes = packed && (await unpack(bufferOf(packed)).catch(() => undefined))
      await yieldThread()
      return (bytes && (old ? ifPossible(() => applyDelta(old, bytes)) : [bytes])) ?? id
    }

    return async state => {
      if (state.type !== 'file' && state.type !== 'secret') return undefined
      const secret = this.#secrets.get(state.id)
      if (secret) return secret.bytes
      const pieces = await piecesOf(state.id)
      const bytes = typeof pieces === 'string' ? pieces : Buffer.concat(pieces)
      if (typeof bytes !== 'string' && sha256Of(bytes) === state.id) return bytes
      const id = typeof bytes === 'string' ? bytes : state.id
      const place = this.#stored.get(id)?.place
      const lost = place && 'blob' in place ? `blob ${place.blob}` : `contents ${id}`
      const message = `The store has lost the ${lost} of the session "${sessionId}", so nothing was changed.`
      throw new TaploopError('log_damaged', message)
    }
  }

  /** Depths only fall along a chain, so that not even a damaged log makes a circle. */
  #hasBase({ base, depth }: Stored): boolean {
    return base === undefined || (this.#stored.get(base)?.depth ?? depth) < depth
  }

  /** A log may have come without its blobs, and no new checkpoint must rest on those. */
  async #isIntact(id: string): Promise<boolean> {
    const stored = this.#stored.get(id)
    if (!stored) return false
    const { place, base } = stored
    stored.isIntact ??=
      this.#hasBase(stored) &&
      (base === undefined || (await this.#isIntact(base))) &&
      (!place || 'seq' in place || (await this.#hasBlob(place.blob)))
    return stored.isIntact
  }

  async #hasBlob(name: string): Promise<boolean> {
    if (!this.#checkedBlobs.has(name)) {
      const bytes = await this.#home
        .blobs()
        ?.get(this.#home.sessionId, name)
        .catch(() => undefined)
      this.#checkedBlobs.set(name, bytes !== undefined && sha256Of(bufferOf(bytes)) === name)
    }
    return this.#checkedBlobs.get(name) === true
  }

  #note(sha256: string, size: number, base: string | undefined): Stored {
    const depth = base === undefined ? 0 : (this.#stored.get(base)?.depth ?? maxDeltas) + 1
    const stored = { base, depth }
    this.#stored.set(sha256, stored)
    this.room -= size
    return stored
  }

  /** The log offers a failed entry again, ahead of any that relies on it. */
  #settle(): void {
    this.#waiting.clear()
    this.#waitingBytes = 0
  }
}

/** At the quickest level, since a change waits for it. */
function pack(bytes: Buffer): Promise<Buffer> {
  const options = { level: 1, chunkSize: Math.min(bytes.length + 64, blobBytes) }
  return bytes.length > maxLoggedBytes
    ? promisify(deflate)(bytes, options)
    : runSyncYielding(() => deflateSync(bytes, options))
}

async function unpack(packed: Buffer): Promise<Buffer> {
  return packed.toString('latin1', 0, 1) === '[' ? packed : promisify(inflate)(packed)
}
