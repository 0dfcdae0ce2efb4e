import type { Http2Session } from 'node:http2'

/** Gives a function that pings a connection from then on, and drops it if a ping goes unanswered. */
export function keepingAlive(everyMs: number): (connection: Http2Session) => void {
  const watched = new WeakSet<Http2Session>()
  return connection => {
    if (watched.has(connection)) return
    watched.add(connection)
    let answered = true
    const timer = setInterval(() => {
      if (!answered || connection.destroyed) return connection.destroy()
      answered = false
      connection.ping(() => {
        answered = true
      })
    }, everyMs).unref()
    connection.once('close', () => clearInterval(timer))
  }
}
