import { TaploopError } from 'taploop'
import type { ResidencyService, SessionCache } from '../contracts/residency.ts'

/** A host's `Residency`: what the plugins of one loaded session have said of their work. */
export class SessionResidency implements ResidencyService {
  /** Told when `wake` may have changed. */
  changed: (() => void) | undefined
  readonly #works = new Set<() => boolean>()
  readonly #wakes = new Set<{ readonly time: number }>()
  #caches: readonly SessionCache[] = []

  /** What `releaseCaches` would free. */
  get cacheBytes(): number {
    return this.#caches.reduce((sum, { bytes }) => sum + bytes, 0)
  }

  /** Whether a plugin has work that goes on between turns. */
  get hasWork(): boolean {
    return [...this.#works].some(holds)
  }

  /** The earliest time at which a plugin wants the session in memory. */
  get wake(): number | undefined {
    const times = [...this.#wakes].map(({ time }) => time)
    return times.length > 0 ? Math.min(...times) : undefined
  }

  keepWhile(isLive: () => boolean): () => void {
    this.#works.add(isLive)
    return () => void this.#works.delete(isLive)
  }

  addCache(cache: SessionCache): () => void {
    this.#caches = [...this.#caches, cache]
    return () => {
      this.#caches = this.#caches.filter(each => each !== cache)
    }
  }

  releaseCaches(): void {
    for (const cache of this.#caches) cache.release()
  }

  wakeAt(time: number): () => void {
    if (!Number.isFinite(time))
      throw new TaploopError('invalid_arguments', 'wakeAt takes a time in epoch milliseconds.')
    const wake = { time }
    this.#wakes.add(wake)
    try {
      this.changed?.()
    } catch (error) {
      this.#wakes.delete(wake)
      throw error
    }
    return () => {
      this.#wakes.delete(wake)
      this.changed?.()
    }
  }
}

/** A plugin that cannot tell keeps its session, and does not stop the sweep of others. */
function holds(isLive: () => boolean): boolean {
  try {
    return isLive()
  } catch {
    return true
  }
}
