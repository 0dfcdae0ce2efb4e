import { type Content, type Entry, TaploopError, textOf } from 'taploop'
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
  uncertain?: boolean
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

/** What the log says of turns and files, without the contents of either. */
export class Timeline {
  /** The turns that changed something, as a command such as `/help` does not. */
  readonly turns: Turn[] = []
  /** Where turns began and the conversation was rewound. */
  readonly #marks: Entry[] = []
  #running: readonly Change[] = []
  #current: Turn | undefined
  #seq = 0

  /** Takes an entry in, once. Says which checkpoint has news for clients, if any. */
  take(entry: Entry): { readonly id: string; readonly path?: string } | undefined {
    if (entry.seq <= this.#seq || entry.agentId !== 'main') return undefined
    this.#seq = entry.seq
    if (entry.type === 'checkpoint.turn') {
      const { id, seq, time, root } = entry
      this.#current = { id, seq, time, root, changes: [], gaps: [], text: '' }
      this.#marks.push(entry)
    }
    if (entry.type === 'checkpoint.after') {
      const change = this.#running.findLast(({ path }) => path === entry.path)
      this.#running = this.#running.filter(({ path }) => path !== entry.path)
      if (!change) return undefined
      change.after = entry.state
      change.uncertain = entry.uncertain
      return { id: change.turn.id, path: entry.path }
    }
    const turn = this.#current
    if (!turn || !this.#addTo(turn, entry) || this.turns.at(-1) === turn) return undefined
    this.turns.push(turn)
    return { id: turn.id }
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
      case 'checkpoint.gap':
        turn.gaps.push({ kind: entry.kind, subject: entry.subject })
        return true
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
export function inputOf({ seq }: Turn, log: readonly Entry[]): Content[] {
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
