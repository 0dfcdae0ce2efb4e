const leastCapacity = 16_384

/** Bytes that grow at their end. None is ever overwritten, since a request may still be sending it. */
export class AppendBuffer {
  #buffer = Buffer.alloc(0)
  #length = 0

  get bytes(): Buffer {
    return this.#buffer.subarray(0, this.#length)
  }

  get length(): number {
    return this.#length
  }

  append(text: string): void {
    const needed = this.#length + Buffer.byteLength(text)
    if (needed > this.#buffer.length) {
      const larger = Buffer.allocUnsafeSlow(Math.max(leastCapacity, Math.ceil(needed * 1.5)))
      this.#buffer.copy(larger, 0, 0, this.#length)
      this.#buffer = larger
    }
    this.#length += this.#buffer.write(text, this.#length)
  }

  /** Gives up the room behind `length` too, so that what follows goes into another buffer. */
  cut(length: number): void {
    this.#buffer = this.#buffer.subarray(0, length)
    this.#length = length
  }
}
