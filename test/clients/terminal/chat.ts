import { stripVTControlCharacters } from 'node:util'
import { defaultPlugins } from 'taploop/plugins'
import { scriptedModel } from 'taploop/testing'
import { expect, onTestFinished, vi } from 'vitest'
import { Chat } from '../../../clients/cli/terminal/chat.ts'
import { Screen } from '../../../clients/cli/terminal/screen.ts'
import { tempFolder, testSession } from '../../support/fixtures.ts'

/** A chat on the real kernel, with a terminal in memory. `reports` is its answer to a cursor query. */
export async function chatting(steps, { options = {}, files = {}, plugins = [] } = {}) {
  const model = scriptedModel(steps)
  const cwd = tempFolder(files)
  const session = await testSession([...defaultPlugins(options), model, ...plugins], {
    cwd,
    interactive: true,
  })
  const terminal = {
    columns: 80,
    rows: 40,
    written: '',
    reports: true,
    start: press => Object.assign(terminal, { press }),
    stop() {},
    showCursor() {},
    report: () => terminal.press('\x1b[1;1R'),
    write(text) {
      terminal.written += text
      if (text === '\x1b[6n' && terminal.reports) terminal.report()
    },
  }
  const screen = new Screen(terminal)
  const quit = vi.fn()
  const chat = new Chat(session, { screen, cwd, quit, history: { load: () => [], add() {} } })
  screen.show(chat)
  screen.start()
  onTestFinished(() => {
    chat.close()
    screen.stop()
  })
  const view = () =>
    stripVTControlCharacters(chat.render(80, 39).join('\n').replaceAll('\x1b_pi:c\x07', ''))
  const until = (read, wanted) =>
    expect.poll(read, { interval: 10, timeout: 30_000 }).toMatch(wanted)
  const type = text => [...text].map(key => terminal.press(key))
  return {
    cwd,
    quit,
    paste: text => terminal.press(`\x1b[200~${text}\x1b[201~`),
    session,
    model,
    terminal,
    screen,
    view,
    type,
    sees: wanted => until(view, wanted),
    printed: wanted => until(() => stripVTControlCharacters(terminal.written), wanted),
  }
}
