import { defineService, type Plugin } from 'taploop'
import type { PluginCache } from './cache.ts'

/** The user's plugins, as they were read before the engine was made. */
export interface Preloaded {
  readonly cache: PluginCache
  /** What the engine's own list has of each file or folder. */
  readonly inEngine: ReadonlyMap<string, readonly Plugin[]>
  /** Why this engine has no place for a replacement, if it has none. */
  whyLeftOut(plugin: Plugin): string | undefined
}

/** How `enginePlugins` hands the loader what it has read, so that no code is evaluated twice. */
export const Preloaded = defineService<Preloaded>('preloaded-plugins')
