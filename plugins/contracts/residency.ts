import { defineService } from 'taploop'

/** Memory that a plugin holds, and can do without. */
export interface SessionCache {
  readonly bytes: number
  /** The host calls this when it is short of memory, before it unloads or refuses anything. */
  release(): void
}

/** How a plugin tells a host that unloads idle sessions of work that goes on between turns. */
export interface ResidencyService {
  /** The session stays in memory while `isLive()` holds. Returns a function that withdraws it. */
  keepWhile(isLive: () => boolean): () => void
  /**
   * The session is in memory at this time, in epoch milliseconds: the host loads it, also after a
   * restart. Each load forgets what was asked, so ask again on opening. Returns a function that withdraws it.
   */
  wakeAt(time: number): () => void
  /** Counts this toward the session's memory, until the function that it returns is called. */
  addCache?(cache: SessionCache): () => void
}

/** The session service of such a host. List it in `uses`: most engines have none. */
export const Residency = defineService<ResidencyService>('residency', 'A host provides it.', [
  'keepWhile',
  'wakeAt',
])
