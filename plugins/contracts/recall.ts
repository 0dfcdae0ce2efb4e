import { type Awaitable, type Call, defineService } from 'taploop'

declare module 'taploop' {
  interface UserMessage {
    /** For a note: the call whose output it holds. `Recall` finds it while the gate does not deny that. */
    readonly call?: Pick<Call, 'name' | 'input'>
  }
}

/** A piece of an agent's past, of about 300 characters. */
export interface Passage {
  readonly text: string
  /** The user's words, a plugin's note, the agent's words, the input of a call, or its result. */
  readonly kind: 'user' | 'note' | 'reply' | 'call' | 'result'
  /** The tool and what it worked on, as in `Read src/a.ts`. Empty if no call is involved. */
  readonly source: string
}

/** A passage that fits a query. */
export interface PassageHit {
  /** How many passages were added before it. */
  readonly position: number
  /** More is better. */
  readonly score: number
}

/** How likely the passage at a position is wanted, whatever its words: log-odds, of about -4 to 4. */
export type PassagePrior = (position: number) => number

/** One agent's passages. Its calls never overlap, and none follows `close`. */
export interface PassageIndex {
  /** About how much memory it holds, without the passages' texts. */
  readonly bytes: number
  /** Takes a few more. If it throws, the index is closed. */
  add(passages: readonly Passage[]): Awaitable<void>
  /** The best first. Fewer than `limit` means that there are no more. `Recall` always gives `prior`. */
  search(
    query: string,
    limit: number,
    signal: AbortSignal,
    prior?: PassagePrior,
  ): Awaitable<readonly PassageHit[]>
  close(): void
}

/** Decides which passages `Recall` gives for a query. */
export interface RankerService {
  /**
   * `byWords` makes the built-in kind of index, for a ranker that builds on it. Its scores are
   * log-odds: about 20 for a passage with all of the query's words, plus the `prior`.
   */
  createIndex(byWords: () => Promise<PassageIndex>): Awaitable<PassageIndex>
}

/** The service that ranks for `Recall`. Without it, passages are ranked by their words. */
export const Ranker = defineService<RankerService>('ranker', 'Install recall-embeddings.')
