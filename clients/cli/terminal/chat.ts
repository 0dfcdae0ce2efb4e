import { basename } from 'node:path'
import { type Content, messageOf, type Session } from 'taploop'
import {
  type Conversation,
  type Follower,
  follow,
  type ItemDraft,
} from '../../common/conversation/index.ts'
import { counted } from '../../common/wording/index.ts'
import { allCommands, type Controls, localCommand, type Navigation } from './commands.ts'
import { completion } from './completion.ts'
import { Composer } from './composer.ts'
import { Dialog } from './dialog.ts'
import type { History } from './history.ts'
import { tableRows } from './items.ts'
import { route } from './keys.ts'
import { type Option, Picker } from './picker.ts'
import type { Screen, View } from './screen.ts'
import { activityRows, footer, placeholderOf, statusRows, tickMs } from './status.ts'
import { accent, yellow } from './style.ts'
import { hang, inline } from './text.ts'
import { Transcript } from './transcript.ts'

const ownHint = 'Enter runs this in the shell. Start with a space to send it as a message.'

/** What a chat needs of the program around it. */
export interface Host extends Navigation {
  readonly screen: Screen
  readonly cwd: string
  readonly history: Pick<History, 'load' | 'add'>
}

/** One session on the screen. */
export class Chat implements View, Controls {
  readonly session: Session
  readonly composer: Composer
  readonly transcript: Transcript
  readonly host: Host
  dialog: Dialog | undefined
  /** Whether keys go to the dialog. */
  hasFocus = false
  /** Shown in place of the footer, until the next key. */
  hint = ''
  readonly #follower: Follower
  readonly #ticker: NodeJS.Timeout
  #picker: Picker | undefined
  #turnSince: number | undefined

  constructor(session: Session, host: Host) {
    const { screen, history } = host
    this.session = session
    this.host = host
    this.#follower = follow(session, () => screen.requestRender())
    this.transcript = new Transcript(screen, session.id)
    this.composer = new Composer(screen, this)
    this.composer.field.setAutocompleteProvider(completion(session, () => allCommands(this)))
    this.#withHistory(() => {
      for (const text of history.load()) this.composer.field.addToHistory(text)
    })
    this.#ticker = setInterval(() => this.state.turn && screen.requestRender(), tickMs).unref()
  }

  get state(): Conversation {
    return this.#follower.state
  }

  /** Prints what is left, and lets go of the session. */
  close(): void {
    clearInterval(this.#ticker)
    this.transcript.update(this.state)
    this.#follower.stop()
  }

  /** Takes what the person has entered. */
  submit(parts: readonly Content[]): void {
    const [first] = parts
    const isTyped = parts.length === 1 && first?.type === 'text' && !first.literal
    const typed = isTyped ? first.text : undefined
    // The space keeps a message that is recalled from being run.
    if (typed) this.#remember(typed.replace(/^!/, ' !'))
    const command = localCommand(typed ?? '')
    this.attempt(
      command ? command(this) : this.#follower.track(parts, () => this.session.send(parts)),
    )
  }

  /** Runs the person's own command, and prints all of its output. */
  runOwn(command: string): void {
    if (command === '' || this.state.turn) {
      this.composer.field.setText(`!${command}`)
      this.hint = command ? 'A command of yours has to wait for the turn to end.' : ownHint
      return
    }
    this.#remember(`!${command}`)
    this.attempt(this.session.call('shell.run', { command }))
  }

  send(text: string): void {
    this.attempt(this.#follower.track([{ type: 'text', text }], () => this.session.send(text)))
  }

  /** Shows it if the work fails. */
  attempt(work: Promise<unknown>): void {
    work.catch(error => {
      if (this.dialog) this.hint = inline(messageOf(error))
      this.#add({ type: 'notice', level: 'error', text: messageOf(error) })
    })
  }

  tell(text: string): void {
    this.#add({ type: 'answer', text })
  }

  table(rows: readonly (readonly [string, string])[]): void {
    this.transcript.block(tableRows(rows, this.host.screen.width))
  }

  pick(title: string, options: readonly Option[], selected?: string): Promise<string | undefined> {
    return new Promise(resolve => {
      const done = (value: string | undefined): void => {
        this.#picker = undefined
        resolve(value)
      }
      this.#picker = new Picker(this.host.screen, title, options, done, selected)
      this.host.screen.requestRender()
    })
  }

  press(key: string): void {
    const { hint } = this
    this.hint = ''
    this.#catchUp()
    if (this.#picker) this.#picker.press(key)
    else route(this, key, hint)
  }

  render(width: number, height: number): string[] {
    this.#catchUp()
    const { state, dialog } = this
    this.host.screen.callFor(dialog && `Answer needed · ${inline(basename(this.host.cwd))}`)
    // Nothing may come between a request that was printed and its choices, and pose as it.
    if (!dialog) this.transcript.update(state)
    const bottom = this.#picker?.render(width, height) ?? [
      ...(dialog && this.hasFocus ? dialog.inputRows(width, this.hint) : this.#inputRows(width)),
      ...statusRows(state, width),
    ]
    if (dialog)
      return [
        ...dialog.rows(this.#remarks(), width, height - bottom.length, this.hasFocus),
        ...bottom,
      ]
    const activity = activityRows(state, this.#turnSince ?? 0, width)
    const live = this.transcript.live(state, accent('●'), width)
    return [...live, ...(activity.length > 0 || this.#picker ? activity : ['']), ...bottom]
  }

  /** Brings what is not part of the conversation's state into line with it. */
  #catchUp(): void {
    const { turn, returned, requests } = this.state
    this.#turnSince = turn && (this.#turnSince ?? Date.now())
    if (returned.length > 0) {
      this.#follower.apply({ type: 'client.refreshed', fields: { returned: [] } })
      this.composer.restore(returned)
    }
    const request = this.#picker
      ? undefined
      : (requests.find(({ id }) => id === this.dialog?.id) ?? requests[0])
    if (request?.id !== this.dialog?.id) {
      this.transcript.update(this.state)
      this.hasFocus = false
      const drafts = this.dialog?.drafts ?? []
      if (drafts.length > 0) this.composer.restore(drafts.map(draft => [draft]))
      this.dialog =
        request &&
        new Dialog(request, {
          screen: this.host.screen,
          cwd: this.host.cwd,
          keep: rows => this.transcript.block(rows),
          answer: ({ action, args }) => this.attempt(this.session.call(action, args)),
        })
    }
    if (request) this.dialog?.update(request)
    // Half a message keeps the keyboard, or its other half would be taken for an answer.
    this.hasFocus ||= this.dialog?.isListening === true && this.composer.text === ''
  }

  /** What follows the title of a request. */
  #remarks(): string[] {
    const { requests, agents } = this.state
    const request = requests.find(({ id }) => id === this.dialog?.id)
    const agent = agents.find(({ agentId }) => agentId === request?.agentId)
    const others = requests.length > 1 && `${counted(requests.length - 1, 'other')} waiting`
    const from = agent && `sub-agent: ${inline(agent.description)}`
    return [from, others].flatMap(remark => remark || [])
  }

  #inputRows(width: number): string[] {
    const { state, dialog, composer } = this
    const placeholder = dialog ? '' : placeholderOf(state, width)
    const hint =
      this.hint ||
      (dialog?.isListening ? 'Send or clear your message, or press Tab to answer first.' : '') ||
      (composer.isOwnCommand ? ownHint : '')
    const rows = composer.field.rows(width, placeholder, true)
    if (composer.field.isShowingAutocomplete()) return rows
    return [...rows, ...(hint ? hang('  ', hint, width, yellow) : [footer(state, width)])]
  }

  #add(item: ItemDraft): void {
    this.#follower.apply({ type: 'client.added', item })
  }

  #remember(text: string): void {
    this.composer.field.addToHistory(text)
    this.#withHistory(() => this.host.history.add(text))
  }

  #withHistory(work: () => void): void {
    try {
      work()
    } catch (error) {
      this.#add({
        type: 'notice',
        level: 'warning',
        text: `The input history is not kept: ${messageOf(error)}`,
      })
    }
  }
}
