import { EventEmitter, once, setMaxListeners } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { onTestFinished } from 'vitest'

/**
 * What the emulators share: a server on loopback, the bot's messages as people see them, and the
 * rules that the bot has broken. `handle(request, body)` gives `[status, json, headers]`.
 */
export async function startPlatform(handle) {
  const changes = new EventEmitter().setMaxListeners(0)
  const life = new AbortController()
  setMaxListeners(0, life.signal)
  const calls = new Map()
  const waits = new Map()
  const it = {
    /** Each is `{ id, chat, thread, replyTo, text, buttons, edits }`. */
    messages: [],
    violations: [],
    /** The bytes of what people have sent, by id. */
    files: new Map(),
    /** Each is used up by one send or edit: `{ wait }` for a 429, or `{ lost: true }` for a lost answer. */
    faults: [],
    signal: life.signal,
    changed: () => changes.emit('change'),
    in: chat => it.messages.filter(message => message.chat === String(chat)),
    textIn: chat =>
      it
        .in(chat)
        .map(({ text }) => text)
        .join('\n'),
    async until(find) {
      while (!find()) await once(changes, 'change', { signal: life.signal })
      return find()
    },
    /** The first message in a chat with these words in its text or on a button. */
    shown: (chat, words) =>
      it.until(() =>
        it
          .in(chat)
          .find(({ text, buttons }) =>
            [text, ...buttons.map(each => each.label)].join('\n').includes(words),
          ),
      ),

    /** The seconds to wait, if the call is over one of the `[key, count, ms]` limits or is to fail. */
    throttle(chat, limits) {
      const now = performance.now()
      if (now < waits.get(chat)) it.violations.push(`${chat} was called during a wait`)
      if (it.faults[0]?.wait) {
        const { wait } = it.faults.shift()
        waits.set(chat, now + wait * 1000)
        return wait
      }
      for (const [key, count, ms] of limits) {
        const lately = (calls.get(key) ?? []).filter(time => now - time < ms)
        calls.set(key, [...lately, now])
        if (lately.length < count) continue
        it.violations.push(`${key} had over ${count} calls in ${ms} ms`)
        return 1
      }
    },
    /** The answer of a call that has taken effect. */
    done(answer) {
      it.changed()
      return it.faults[0]?.lost && it.faults.shift() ? undefined : answer
    },

    /** Posts to the bot until it answers other than with a 5xx, as a platform does. */
    async push(url, body, headers) {
      for (;;) {
        const response = await fetch(url(), { method: 'POST', body, headers }).catch(() => {})
        const answer = await response?.json().catch(() => {})
        if (answer && response.status < 500) return { status: response.status, ...answer }
        await sleep(100, undefined, { signal: life.signal })
      }
    },
  }
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => {})
    const answer =
      body !== undefined &&
      (await handle(request, JSON.parse(body || '{}')).catch(error => {
        if (!life.signal.aborted) it.violations.push(error.stack)
      }))
    if (!answer) return response.destroy()
    const [status, json, headers] = answer
    response.writeHead(status, { 'content-type': 'application/json', ...headers })
    response.end(Buffer.isBuffer(json) ? json : JSON.stringify(json))
  })
  server.keepAliveTimeout = 0
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    life.abort()
    server.close().closeAllConnections()
  })
  return Object.assign(it, { server, url: `http://127.0.0.1:${server.address().port}` })
}
