// The page of view.test.ts. Its session is in the test's process, behind `window.ask`.
import { mountConversation, mountMarketplace } from '../../../clients/common/view/index.ts'

const listeners = new Set()
const ask =
  method =>
  async (...args) => {
    const { value, error } = await window.ask(method, args)
    if (error) throw error
    return value
  }

window.emit = event => {
  for (const listener of listeners) listener(event)
}
window.asked = []
window.mount = (part, fields) => {
  const session = {
    ...fields,
    on(listener) {
      listeners.add(listener)
      return () => listeners.delete(listener)
    },
    call: ask('call'),
    send: ask('send'),
    interrupt: ask('interrupt'),
  }
  const names = ['openLink', 'openFile', 'showDiff']
  const host = names.map(name => [name, subject => window.asked.push([name, subject])])
  const mount = { mountConversation, mountMarketplace }[part]
  window.view = mount(document.getElementById('root'), session, Object.fromEntries(host))
}
