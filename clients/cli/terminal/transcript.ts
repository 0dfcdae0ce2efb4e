import {
  type Conversation,
  type Item,
  isOpen,
  type StreamedItem,
  type ToolItem,
} from '../../common/conversation/index.ts'
import { fullRows, indented, itemRows, runningRows, thinkingRows } from './items.ts'
import { MarkdownStream } from './markdown.ts'
import type { Screen } from './screen.ts'
import { dim, yellow } from './style.ts'
import { hang } from './text.ts'

/** How many of a session's earlier items are printed. */
const maxReplayed = 60

type Output = Pick<Screen, 'print' | 'clear' | 'width'>

interface Streamed {
  readonly stream: MarkdownStream
  /** How many of its characters the stream has had, and whether any row is printed. */
  read: number
  started: boolean
}

/** Prints each item once, as it is finished, and gives the rows of those that are not. */
export class Transcript {
  readonly #screen: Output
  readonly #sessionId: string
  #loads = 0
  /** Every item below this key is printed, except those in `#open`. */
  #nextKey = 0
  readonly #open = new Set<number>()
  #speech: Streamed | undefined
  /** The last thing printed was one row that others of its kind may follow without a gap. */
  #isTight = false
  #lastCall: ToolItem | undefined

  constructor(screen: Output, sessionId: string) {
    this.#screen = screen
    this.#sessionId = sessionId
  }

  /** Prints rows, with a gap before them unless they continue a list of single rows. */
  block(rows: readonly string[], isListed = false): void {
    if (rows.length === 0) return
    this.#screen.print(isListed && this.#isTight ? rows : ['', ...rows])
    this.#isTight = isListed && rows.length === 1
  }

  /** Prints all of the latest result that was shortened. */
  expand(): void {
    if (this.#lastCall) this.block(fullRows(this.#lastCall, this.#screen.width))
  }

  update(state: Conversation): void {
    if (state.loads === 0) return
    if (state.loads !== this.#loads) this.#restart(state)
    for (const item of state.items) {
      if (item.key < this.#nextKey && !this.#open.has(item.key)) continue
      this.#nextKey = Math.max(this.#nextKey, item.key + 1)
      if (isOpen(item)) this.#open.add(item.key)
      else this.#open.delete(item.key)
      if (item.type === 'text') this.#speak(item)
      else if (!isOpen(item)) this.#finish(item)
      // What comes meanwhile waits, so that it does not land in the middle of a sentence.
      if (this.#speech) return
    }
  }

  /** The rows of what is still going on. */
  live({ items, agents }: Conversation, mark: string, width: number): string[] {
    let isTight = this.#isTight
    return items.filter(isOpen).flatMap(item => {
      const gap = item.type === 'tool' && isTight ? [] : ['']
      isTight = item.type === 'tool'
      if (item.type === 'thinking') return ['', ...thinkingRows(item.text, false, width)]
      if (item.type === 'tool') {
        const agent = agents.find(({ callId }) => callId === item.callId)
        return [...gap, ...runningRows(item, agent, mark, width)]
      }
      const rows = indented(this.#speech?.stream.preview(width - 2) ?? [])
      return this.#speech?.started ? rows : ['', ...rows]
    })
  }

  /** After a rewind or `/clear`, the turns that are gone leave the window too. */
  #restart({ items, earlier, loads }: Conversation): void {
    if (this.#loads > 0) this.#screen.clear()
    this.#loads = loads
    this.#open.clear()
    this.#speech = undefined
    this.#nextKey = items.at(-maxReplayed)?.key ?? 0
    const hint = `Earlier messages: taploop sessions show ${this.#sessionId}`
    if (earlier !== undefined || items.length > maxReplayed)
      this.block(hang('  ', hint, this.#screen.width, dim))
  }

  #finish(item: Item): void {
    const rows = itemRows(item, this.#screen.width)
    if (item.type === 'tool' && rows.some(row => row.includes('…'))) this.#lastCall = item
    this.block(rows, item.type === 'tool' || item.type === 'notice')
  }

  #speak({ text, skipped, status }: StreamedItem): void {
    const { width } = this.#screen
    const speech = this.#speech ?? { stream: new MarkdownStream(), read: 0, started: false }
    if (speech.read < skipped) this.block([dim('  … part of this reply is left out …')])
    const fresh = speech.stream.write(text.slice(Math.max(0, speech.read - skipped)), width - 2)
    const rows = indented(
      status === 'streaming' ? fresh : [...fresh, ...speech.stream.end(width - 2)],
    )
    speech.read = skipped + text.length
    if (!speech.started) this.block(rows)
    else if (rows.length > 0) this.#screen.print(rows)
    speech.started ||= rows.length > 0
    this.#speech = status === 'streaming' ? speech : undefined
    if (status === 'withdrawn')
      this.block(
        hang(yellow('! '), 'That reply broke off, and does not count.', width, yellow),
        true,
      )
  }
}
