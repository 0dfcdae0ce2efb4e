import { stripVTControlCharacters } from 'node:util'
import { matchesKey } from '@earendil-works/pi-tui'
import type { TextPart } from 'taploop'
import type { Request } from '../../common/conversation/index.ts'
import { counted } from '../../common/wording/index.ts'
import { type Answer, type Form, formOf } from './forms.ts'
import { Menu } from './menu.ts'
import type { Screen } from './screen.ts'
import { dim, yellow } from './style.ts'
import { cut, hang } from './text.ts'

/** How long the keyboard must rest, with a request in sight, before keys go to it. */
const restMs = 350
/** Terminals agree on the width of these. Any other text is left to the terminal to wrap. */
const ofKnownWidth = /^[ -~\u00a1-\u024f│↪⋮⇥]*$/

/** What a dialog needs of the conversation around it. */
export interface DialogHost {
  readonly screen: Screen
  readonly cwd: string
  /** Prints to the scrollback. */
  keep(rows: readonly string[]): void
  answer(answer: Answer): void
}

/** One request in front of the person. It is deaf until they can have seen it. */
export class Dialog {
  readonly #around: DialogHost
  #request: Request
  #form: Form
  #menu: Menu
  #isShown = false
  #isListening = false
  #rest: NodeJS.Timeout | undefined
  /** The revision that the terminal is known to have shown. */
  #seen = 0
  #body: { readonly width: number; readonly rows: string[] } | undefined
  readonly #printed = new Set<'body' | 'choices'>()
  #hint = ''
  #isAnswered = false

  constructor(request: Request, around: DialogHost) {
    this.#around = around
    this.#request = request
    this.#form = formOf(request, around.cwd)
    this.#menu = this.#menuFor(this.#form)
    void around.screen.shown().then(() => {
      this.#isShown = true
      this.#seen = request.type === 'approval' ? request.revision : 0
      this.disturb()
    })
  }

  get id(): string {
    return this.#request.id
  }

  get isListening(): boolean {
    return this.#isListening
  }

  /** Whether any text would answer it. */
  get takesAnyText(): boolean {
    return this.#form.choices.length === 0
  }

  /** The person's own words, if they have not been sent: to earlier questions, and in the field. */
  get drafts(): TextPart[] {
    if (this.#isAnswered) return []
    const { field } = this.#menu
    const text = field.getExpandedText()
    const { isSearchable, initial, written = [] } = this.#form
    const earlier = written.map((text): TextPart => ({ type: 'text', text }))
    if (isSearchable || text === initial || text.trim() === '' || this.isChoice(text))
      return earlier
    return [...earlier, { type: 'text', text, literal: text !== field.getText() }]
  }

  /** Something else has been printed, and would be taken for the request above these choices. */
  printAgain(): void {
    this.#printed.clear()
  }

  /** Whether a text would be a choice. */
  isChoice(text: string): boolean {
    return this.#menu.keysIn(text).length > 0
  }

  /** A key has gone elsewhere: the person is still typing, and may not have looked up. */
  disturb(): void {
    if (!this.#isShown || this.#isListening) return
    clearTimeout(this.#rest)
    const rest = setTimeout(() => {
      // Keys that waited while the process was busy are read before this runs.
      setImmediate(() => {
        this.#isListening ||= this.#rest === rest
        this.#around.screen.requestRender()
      })
    }, restMs)
    this.#rest = rest
  }

  /** A review may have added a warning, or changed what `always` grants. */
  update(request: Request): void {
    const before = this.#request
    if (
      request.type !== 'approval' ||
      before.type !== 'approval' ||
      request.revision === before.revision
    )
      return
    const [chosen] = this.#menu.keysIn(this.#menu.field.getText())
    if (chosen === 'a' || (/^[ys]$/.test(chosen ?? '') && request.warning !== before.warning)) {
      this.#menu.field.setText('')
      this.#hint = 'The request has changed. Look again.'
    }
    this.#request = request
    this.#form = formOf(request, this.#around.cwd)
    this.#menu.choices = this.#form.choices
    this.#printed.delete('choices')
    void this.#around.screen.shown().then(() => {
      this.#seen = request.revision
    })
  }

  press(key: string): void {
    this.#hint = ''
    const isRefusal = matchesKey(key, 'escape')
    const reply = isRefusal ? undefined : this.#menu.press(key)
    const next = isRefusal ? this.#form.refusal : reply && this.#form.read(reply)
    this.#isAnswered = !isRefusal && next !== undefined && 'action' in next
    if (next && 'action' in next) this.#send(next)
    else if (next) {
      this.#form = next
      this.#menu = this.#menuFor(next)
      this.#body = undefined
      this.#printed.clear()
    } else if (matchesKey(key, 'enter') && !this.#menu.field.getText().endsWith('\n'))
      this.#hint = howToAnswer(this.#form)
  }

  /** The request and its choices. What does not fit in `height` is printed whole, and never cut. */
  rows(remarks: readonly string[], width: number, height: number, hasFocus: boolean): string[] {
    if (this.#body?.width !== width) this.#body = { width, rows: this.#form.body(width) }
    const body = this.#body.rows
    const notes = this.#form.notes?.(width) ?? []
    const room = height - 4
    const choices = [
      ...notes,
      ...(notes.length > 0 ? [''] : []),
      ...this.#menu.rows(width, Math.max(room - body.length, Math.min(room, 3)), hasFocus),
    ]
    const isUnsure = (rows: readonly string[]): boolean =>
      this.#request.type === 'approval' &&
      rows.some(row => !ofKnownWidth.test(stripVTControlCharacters(row)))
    if (
      !this.#printed.has('body') &&
      (this.#form.isKept || body.length + choices.length > room || isUnsure(body))
    )
      this.#print('body', body)
    if (!this.#printed.has('choices') && choices.length > room) this.#print('choices', choices)

    const title = [this.#form.title, ...remarks].join(' · ')
    const rule = yellow(cut(`── ${title} ${'─'.repeat(width)}`, width + 1).replace(/…$/, ''))
    const above = cut(
      `  ↑ Its ${counted(body.length, 'line')} are above. Scroll up to read.`,
      width,
    )
    const gap = choices.length > 0 ? [''] : []
    const isOutOfSight = body.length + choices.length > room
    const top = !this.#printed.has('body')
      ? [...body, ...gap]
      : isOutOfSight
        ? [yellow(above), '']
        : []
    return [
      '',
      rule,
      ...top,
      ...(choices.length > room ? [dim(cut('  The choices are above.', width))] : choices),
    ]
  }

  /** The field that takes the answer, and a line of help. */
  inputRows(width: number, otherHint: string): string[] {
    const hint = otherHint || this.#hint
    const help = hint
      ? hang('  ', hint, width, yellow)
      : hang('  ', this.#form.help ?? 'Enter confirms · Esc refuses', width, dim)
    return [...this.#menu.field.rows(width, this.#form.placeholder, true), ...help]
  }

  #menuFor(form: Form): Menu {
    const menu = new Menu(this.#around.screen, form)
    menu.field.setText(form.initial ?? '')
    return menu
  }

  #print(part: 'body' | 'choices', rows: readonly string[]): void {
    this.#printed.add(part)
    this.#around.keep(rows)
  }

  #send({ action, args }: Answer): void {
    const seen = this.#request.type === 'approval' && { revision: this.#seen }
    this.#around.answer({ action, args: { ...args, id: this.id, ...seen } })
  }
}

function howToAnswer({ choices, isSearchable }: Form): string {
  if (choices.length === 0) return 'Type your answer, then Enter.'
  const keys = isSearchable ? 'a number' : choices.map(({ key }) => key).join(', ')
  return `Type ${keys} or use ↑↓, then Enter.`
}
