import type { WebSocket } from 'ws'

/** With more than this unsent, nothing more is written or read. */
const maxUnsent = 256 * 1024

/**
 * A connection's frames, in order. A frame's text is made only when there is room for it, and a
 * client that does not read is not read from, so it cannot make the server hold more.
 */
export class Outbox {
  readonly #socket: WebSocket
  readonly #progressed: () => void
  readonly #waiting: { readonly text: () => string; readonly sent: () => void }[] = []
  #isFull = false

  /** `progressed` is called when a client that was behind has taken something. */
  constructor(socket: WebSocket, progressed: () => void) {
    this.#socket = socket
    this.#progressed = progressed
    socket.on('ping', data => {
      socket.pong(data, false, this.#written)
      this.#pump()
    })
    socket.once('close', () => this.#pump())
  }

  /** Resolves when the frame is handed to the socket, or the socket has closed. */
  send(text: () => string): Promise<void> {
    return new Promise(sent => {
      this.#waiting.push({ text, sent })
      this.#pump()
    })
  }

  readonly #written = (): void => {
    if (!this.#isFull) return
    this.#progressed()
    this.#pump()
  }

  #pump(): void {
    const socket = this.#socket
    const isOpen = socket.readyState === socket.OPEN
    const hasRoom = (): boolean => !isOpen || socket.bufferedAmount <= maxUnsent
    while (hasRoom()) {
      const next = this.#waiting.shift()
      if (!next) break
      if (isOpen) socket.send(next.text(), this.#written)
      next.sent()
    }
    if (this.#isFull !== hasRoom()) return
    this.#isFull = !this.#isFull
    if (this.#isFull) socket.pause()
    else socket.resume()
  }
}
