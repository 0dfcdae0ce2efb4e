import { mkdirSync } from 'node:fs'
import Module from 'node:module'
import { join } from 'node:path'

/**
 * Has Node keep the compiled form of what is imported from now on, if it can (22.8 and later).
 * That code is run, so it lies with the user's plugins and never in a shared temporary folder.
 */
export function cacheCompiledCode(home: string): void {
  const { enableCompileCache } = Module as { enableCompileCache?(folder: string): unknown }
  if (!enableCompileCache) return
  const folder = join(home, 'compile-cache')
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    enableCompileCache(folder)
  } catch {
    // Whatever really needs the home folder says what is wrong with it.
  }
}
