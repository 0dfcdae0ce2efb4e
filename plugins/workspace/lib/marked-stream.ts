import { setTimeout } from 'node:timers/promises'

/** A stream of bytes that is read from one mark to the next. */
export class MarkedStream {
  readonly #chunks: AsyncIterator<Uint8Array>
  #next: Promise<IteratorResult<Uint8Array>> | undefined

  constructor(stream: AsyncIterable<Uint8Array>) {
    this.#chunks = stream[Symbol.asyncIterator]()
  }

  /** The next chunk or the end, which stays to be read. */
  peek(): Promise<IteratorResult<Uint8Array>> {
    this.#next ??= this.#chunks.next()
    return this.#next
  }

  /** Passes on the bytes before the mark, and resolves with whether it came before the end. */
  async readTo(mark: Buffer, onBytes: (bytes: Buffer) => Promise<void> | void): Promise<boolean> {
    let held: Buffer = Buffer.alloc(0)
    for (let next = await this.peek(); !next.done; next = await this.peek()) {
      this.#next = undefined
      const { buffer, byteOffset, length } = next.value
      const chunk = Buffer.from(buffer, byteOffset, length)
      const bytes = held.length > 0 ? Buffer.concat([held, chunk]) : chunk
      const at = bytes.indexOf(mark)
      const end = at < 0 ? startOfPartialMark(bytes, mark) : at
      held = bytes.subarray(at < 0 ? end : at + mark.length)
      if (at >= 0 && held.length > 0) this.#next = Promise.resolve({ value: held })
      if (end > 0) await onBytes(bytes.subarray(0, end))
      if (at >= 0) return true
    }
    await onBytes(held)
    return false
  }

  /** Drops bytes up to the mark. Slowly, or a forgotten `yes &` would keep the engine busy. */
  skipTo(mark: Buffer): Promise<boolean> {
    return this.readTo(mark, () => setTimeout(10, undefined, { ref: false })).catch(() => false)
  }
}

/** The mark's first byte occurs in it only once, so only the last such byte can begin one. */
function startOfPartialMark(bytes: Buffer, mark: Buffer): number {
  const at = bytes.lastIndexOf(mark.subarray(0, 1))
  const begun = at >= 0 && bytes.subarray(at).equals(mark.subarray(0, bytes.length - at))
  return begun ? at : bytes.length
}
