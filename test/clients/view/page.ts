import { setTimeout as pause } from 'node:timers/promises'
import { Window } from 'happy-dom'
import { options as preact } from 'preact'
import { defaultPlugins } from 'taploop/plugins'
import { scriptedModel } from 'taploop/testing'
import { onTestFinished, vi } from 'vitest'
import { mountConversation } from '../../../clients/common/view/index.ts'
import { armingMs } from '../../../clients/common/wording/index.ts'
import { tempFolder, testSession } from '../../support/fixtures.ts'

// Its effects wait for a timer otherwise, and one that a fake clock drops would stop them for good.
preact.requestAnimationFrame = setImmediate

const window = new Window()
/** Only these, so that the engine keeps Node's own. */
const globals = {
  document: window.document,
  ResizeObserver: window.ResizeObserver,
  requestAnimationFrame: setImmediate,
  cancelAnimationFrame: clearImmediate,
}

/** Unlike `vi.waitFor`, it moves no fake clock. */
async function until(find, describe) {
  for (let tries = 0; tries < 10_000; tries++) {
    const found = find()
    if (found) return found
    await pause(3)
  }
  throw new Error(describe())
}

/** Mounts a part, and gives what a person does with it. */
export function page(mount, session, options) {
  for (const [name, value] of Object.entries(globals)) vi.stubGlobal(name, value)
  const root = document.body.appendChild(document.createElement('div'))
  const view = mount(root, session, options)
  onTestFinished(() => {
    view.dispose()
    root.remove()
  })
  const all = selector => [...root.querySelectorAll(selector)]
  const nameOf = element => element.getAttribute('aria-label') ?? element.textContent
  const named = name =>
    all('button, input, textarea, label, [role=link]').find(each => nameOf(each).startsWith(name))
  const wait = (find, what = find) => until(find, () => `No ${what} in: ${root.textContent}`)
  const find = name => wait(() => named(name), name)
  const press = (element, key, more) =>
    element.dispatchEvent(
      new window.KeyboardEvent('keydown', { key, bubbles: true, cancelable: true, ...more }),
    )
  async function type(name, value) {
    const field = Object.assign(await find(name), { value })
    field.dispatchEvent(new window.Event('input', { bubbles: true }))
    await pause(0)
    return field
  }
  async function click(name) {
    ;(await find(name)).click()
    await pause(0)
  }
  /** Lets the time pass in which a new request takes no answer. It needs `stopClock`. */
  async function arm(name) {
    await find(name)
    vi.advanceTimersByTime(armingMs)
    await pause(0)
  }
  return {
    ...{ root, view, session, all, named, wait, find, press, type, click, arm },
    texts: selector => all(selector).map(each => each.textContent),
    shows: text => wait(() => root.textContent.includes(text), text),
    say: async text => press(await type('Message', text), 'Enter'),
    answer: name => arm(name).then(() => click(name)),
  }
}

export function stopClock() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
  onTestFinished(() => vi.useRealTimers())
}

/** The view of a real session, in a folder that has a.txt. */
export async function chat(steps, { settings, host, plugins = [] } = {}) {
  const model = scriptedModel(steps)
  const cwd = tempFolder({ 'a.txt': 'one\n' })
  const defaults = defaultPlugins({ 'permission-shell': { analysis: false }, ...settings })
  const session = await testSession([...defaults, model, ...plugins], { cwd, interactive: true })
  return { ...page(mountConversation, session, host), model, cwd }
}

/** A stand-in for a session across a network, whose events the test raises. It has said `text`. */
export function remote(fields) {
  const listeners = new Set()
  const session = {
    busy: false,
    async call(action, { marker } = {}) {
      if (action !== 'transcript.page') throw { code: 'unknown_action' }
      session.emit({ type: 'transcript.read', marker })
      const { text, busy } = session
      return { events: text ? [{ type: 'text.delta', agentId: 'main', text }] : [], busy }
    },
    on(listener) {
      listeners.add(listener)
      return () => listeners.delete(listener)
    },
    emit(event) {
      for (const listener of listeners) listener({ agentId: 'main', ...event })
    },
    listeners,
    ...fields,
  }
  return session
}
