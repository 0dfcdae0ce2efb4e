import { type Content, type Entry, type Events, TaploopError, textOf } from 'taploop'
import type { FileState, Restoration, RewindGap } from 'taploop/kit'
import { head, isRewind, withoutRewound } from 'taploop/kit'

/** One change of a file. */
export interface Change {
  readonly turn: Turn
  readonly path: string
  readonly via?: string
  readonly before: FileState
  /** Absent while the call runs, and for good if the engine stopped during it. */
  after?: FileState
  uncertain?: true
  relinked?: true
  readonly besideTask?: true
  presumed?: true
}

/** A turn of the main agent, with all that happened until the next one began. */
export interface Turn {
  readonly id: string
  readonly seq: number
  readonly time: number
  readonly root: string
  readonly changes: Change[]
  readonly gaps: RewindGap[]
  text: string
  restores?: Restoration
}

/** Of more changes than this at once, clients are told without the paths. */
const maxNews = 100

/** What the log says of turns and files, without the contents of either. */
export class Timeline {
  /** The turns that changed something, as a command such as `/help` does not. */
  readonly turns: Turn[] = []
  /** Where turns began and the conversation was rewound. */
  readonly #marks: Entry[] = []
  #running: readonly Change[] = []
  #current: Turn | undefined
  #seq = 0

  /** Takes an entry in, once, and gives the news for clients. */
  take(entry: Entry): Events['checkpoint.updated'][] {
    if (entry.seq <= this.#seq || entry.agentId !== 'main') return []
    this.#seq = entry.seq
    if (entry.type === 'checkpoint.turn') {
      const { id, seq, time, root } = entry
      this.#current = { id, seq, time, root, changes: [], gaps: [], text: '' }
      this.#marks.push(entry)
    }
    if (entry.type === 'checkpoint.after') {
      const change = this.#running.findLast(({ path }) => path === entry.path)
      this.#running = this.#running.filter(({ path }) => path !== entry.path)
      if (!change) return []
      change.after = entry.state
      change.uncertain = entry.uncertain
      change.relinked = entry.relinked
      change.presumed = entry.presumed
      return [{ id: change.turn.id, path: entry.path }]
    }
    if (entry.type === 'checkpoint.recorded') this.#markRecorded(entry.subject)
    const turn = this.#current
    if (!turn || !this.#addTo(turn, entry)) return []
    const { id } = turn
    const isNew = this.turns.at(-1) !== turn
    if (isNew) this.turns.push(turn)
    const found = entry.type === 'checkpoint.found' ? entry.changes : []
    if (found.length > maxNews) return [{ id }]
    return [...(isNew ? [{ id }] : []), ...found.map(({ path }) => ({ id, path }))]
  }

  /** The turn with this id, and all later ones. */
  since(id: string): [Turn, ...Turn[]] {
    const [first, ...later] = this.turns.slice(this.turns.findIndex(turn => turn.id === id))
    if (first?.id === id) return [first, ...later]
    const message = `There is no checkpoint ${JSON.stringify(head(id, 100))}. See checkpoint.list.`
    throw new TaploopError('unknown_checkpoint', message)
  }

  /** The `seq` of each turn that no rewind has taken out of the conversation. */
  standing(): Set<number> {
    return new Set(withoutRewound(this.#marks).map(({ seq }) => seq))
  }

  /** Marks the latest gap of this command that is not marked yet. */
  #markRecorded(subject: string): void {
    const isOpen = (gap: RewindGap): boolean =>
      gap.kind === 'command' && gap.subject === subject && !gap.recorded
    const { gaps = [] } = this.turns.findLast(turn => turn.gaps.some(isOpen)) ?? {}
    const at = gaps.findLastIndex(isOpen)
    if (at >= 0) gaps[at] = { kind: 'command', subject, recorded: true }
  }

  /** Returns whether the entry makes the turn worth going back to. */
  #addTo(turn: Turn, entry: Entry): boolean {
    turn.text ||= head(textOf({ content: wordsIn(entry) }), 200)
    switch (entry.type) {
      case 'checkpoint.before': {
        const change = { turn, path: entry.path, via: entry.via, before: entry.state }
        turn.changes.push(change)
        this.#running = [...this.#running, change]
        return true
      }
      case 'checkpoint.found':
        for (const change of entry.changes) turn.changes.push({ turn, ...change })
        return true
      case 'checkpoint.gap': {
        const { kind, subject, recorded } = entry
        turn.gaps.push({ kind, subject, ...(recorded && { recorded }) })
        return true
      }
      case 'checkpoint.restored':
        turn.restores = { id: entry.id, what: entry.what, path: entry.path }
        return true
      case 'splice':
        if (isRewind(entry)) this.#marks.push({ ...entry, messages: [] })
        return true
      default:
        return entry.type === 'message'
    }
  }
}

/** The changes of each file, in order. */
export function byFile(turns: readonly Turn[]): Map<string, [Change, ...Change[]]> {
  const files = new Map<string, [Change, ...Change[]]>()
  for (const change of turns.flatMap(turn => turn.changes))
    if (!files.get(change.path)?.push(change)) files.set(change.path, [change])
  return files
}

/** What the person sent in a turn: their command as they typed it, or else all their messages. */
export function inputOf({ seq, restores }: Turn, log: readonly Entry[]): Content[] {
  // Whoever takes a rewind back does not want its command offered again.
  if (restores) return []
  const next = log.findIndex(entry => entry.seq > seq && entry.type === 'checkpoint.turn')
  const own = log.slice(seq, next < 0 ? undefined : next)
  const command = own.find(entry => entry.type === 'input.started')
  return (command ? [command] : own).flatMap(wordsIn)
}

function wordsIn(entry: Entry): readonly Content[] {
  if (entry.type === 'input.started') return entry.content
  if (entry.type !== 'message' || entry.agentId !== 'main') return []
  const { message } = entry
  return message.role === 'user' && message.source === undefined ? message.content : []
}
