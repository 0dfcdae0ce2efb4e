import { type KeyId, matchesKey } from '@earendil-works/pi-tui'
import type { Mode } from 'taploop/plugins'
import { callIfPresent } from '../../common/actions.ts'
import { type Controls, leavingStops, quit } from './commands.ts'
import type { Composer } from './composer.ts'
import type { Dialog } from './dialog.ts'
import { waitsForCommand } from './status.ts'

/** What keys act on. */
interface Chat extends Controls {
  readonly composer: Composer
  readonly transcript: { expand(): void }
  readonly dialog: Dialog | undefined
  hasFocus: boolean
  hint: string
  attempt(work: Promise<unknown>): void
}

/** The modes that one key may lead to. The wider ones take a command. */
const cycle: readonly Mode[] = ['default', 'accept-edits', 'sandboxed', 'plan']
const quitHint = 'Press Ctrl-C again to quit.'

/** The latest Shift-Tab of each session. The next waits for it, since a check takes a moment. */
const switches = new WeakMap<Chat['session'], Promise<void>>()

/** Goes on to the next mode of the cycle that can be set. */
async function switchMode(session: Chat['session']): Promise<void> {
  const { mode: current } = await session.call('mode.get')
  for (const mode of [...cycle.slice(cycle.indexOf(current) + 1), ...cycle]) {
    const checked = await callIfPresent(session, 'mode.check', { mode })
    if (checked?.available ?? mode !== 'sandboxed')
      return void (await session.call('mode.set', { mode }))
  }
}

/** Gives a key to whatever it is meant for. */
export function route(chat: Chat, key: string, hintBefore: string): void {
  const { session, state, composer, dialog, hasFocus } = chat
  const is = (name: KeyId): boolean => matchesKey(key, name)
  const isEmpty = composer.text === ''
  const isCompleting = composer.field.isShowingAutocomplete()
  const isBusy = state.turn !== undefined || dialog !== undefined || state.sending.length > 0
  const hasAgents = state.agents.length > 0
  const waiting = state.queued?.at(-1)
  dialog?.disturb()

  if (is('ctrl+c') && hintBefore.startsWith(quitHint)) chat.host.quit(isBusy ? 130 : 0)
  else if (is('ctrl+c')) {
    if (isBusy || (hasAgents && isEmpty)) chat.attempt(session.interrupt())
    else composer.field.setText('')
    const warning = leavingStops(state)
    if (isBusy || isEmpty) chat.hint = warning ? `${quitHint} ${warning}.` : quitHint
  } else if (is('ctrl+o')) {
    chat.transcript.expand()
    dialog?.printAgain()
  } else if (is('shift+tab')) {
    // The next mode may allow what is being asked, even on the way to a stricter one.
    if (!state.mode || dialog) return
    const last = switches.get(session)?.catch(() => {}) ?? Promise.resolve()
    const next = last.then(() => switchMode(session))
    switches.set(session, next)
    chat.attempt(next)
  } else if (dialog && hasFocus) dialog.press(key)
  else if (is('tab') && dialog?.isListening && !isCompleting) chat.hasFocus = true
  else if (is('enter') && dialog?.isChoice(composer.text)) {
    composer.field.setText('')
    chat.hint = 'That came too early to count. Please answer again.'
  } else if (is('enter') && dialog?.takesAnyText && !dialog.isListening) {
    // It may be meant for the request, and be nothing for the model to see.
    chat.hint = 'That came too early to count. Clear it to answer, or press Enter to send it.'
  } else if (is('escape') && !isCompleting) {
    if (isBusy || hasAgents) chat.attempt(session.interrupt())
  } else if (is('ctrl+d') && isEmpty) chat.attempt(quit(chat))
  else if (is('ctrl+b') && isEmpty && waitsForCommand(state))
    chat.attempt(session.call('shell.background'))
  else if (is('up') && isEmpty && waiting)
    chat.attempt(session.call('queue.remove', { id: waiting.id }))
  else if (is('enter') && isEmpty && waiting && !state.turn)
    chat.attempt(session.call('queue.resume'))
  else composer.press(key)
}
