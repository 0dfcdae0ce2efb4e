import { readFileSync, watch } from 'node:fs'
import type { FolderWatch } from 'taploop/kit'
import { ifPossible } from './errors.ts'
import { isLocal } from './fs.ts'

/** The process has one queue of 16,384 events, and Node does not tell when that overflows. */
const maxEventsAtOnce = 1000

const open = new Set<FolderWatch>()
/** Those that have had an event in this round of the event loop, once for each. */
const fired: FolderWatch[] = []
let maxOpen: number | undefined

/** Only Linux has queued an event by the time that a write returns, and only for a local disk. */
export function watchFolder(at: string): FolderWatch | undefined {
  if (process.platform !== 'linux' || !isLocal(at)) return undefined
  // The user's editor and development server need watches too.
  const limit = (): string => readFileSync('/proc/sys/fs/inotify/max_user_watches', 'utf8')
  maxOpen ??= Math.min(10_000, Number(ifPossible(limit) ?? 0) / 8)
  const watcher = open.size < maxOpen && ifPossible(() => watch(at, { persistent: false }))
  if (!watcher) return undefined
  const folder = {
    isQuiet: true,
    close(): void {
      folder.isQuiet = false
      open.delete(folder)
      watcher.close()
    },
  }
  open.add(folder)
  watcher.on('error', folder.close).on('change', () => {
    folder.isQuiet = false
    // One event says all, so a busy folder costs nothing more. Those already queued are counted.
    if (fired.push(folder) === 1) setImmediate(() => closeAll(fired.splice(0)))
    if (fired.length === maxEventsAtOnce) closeAll(open)
  })
  return folder
}

function closeAll(watches: Iterable<FolderWatch>): void {
  for (const each of watches) each.close()
}
