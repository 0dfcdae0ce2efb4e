import type { Agent, Hooks } from 'taploop'
import { appendNote } from 'taploop/kit'
import type { ShellState } from './state.ts'

const maxNames = 50

/** A server unloads an idle session unseen, and its model would go on relying on what it exported. */
export function tellOfLostVariables(hooks: Hooks, main: Agent, state: ShellState): void {
  let stored: readonly string[] = []
  let lost: readonly string[] = []

  async function store(): Promise<void> {
    const names = state.changes
      .map(change => change.toString('latin1').split('=', 1)[0] as string)
      .filter(name => name !== 'OLDPWD')
      .slice(0, maxNames)
    if (names.join() === stored.join()) return
    stored = names
    // The log offers a failed entry again before the next, and fails the turn then.
    await main.append({ type: 'shell.exported', names }).catch(() => {})
  }

  hooks.open.tap('lost-variables', ({ entries }) => {
    stored = entries.findLast(entry => entry.type === 'shell.exported')?.names ?? []
    lost = stored
  })

  hooks.beforeStep.tap('lost-variables', async agent => {
    if (lost.length === 0 || agent.id !== main.id) return
    // No step follows, and a note would start one.
    if ((agent.messages.at(-1)?.role ?? 'assistant') === 'assistant') return
    const note = `The shell has restarted. Your changes to these variables are gone: ${lost.join(', ')}.`
    await appendNote(agent, 'shell', note)
    lost = []
    await store()
  })

  hooks.tool.tap('store-variables', next => call => next(call).finally(store))
}
