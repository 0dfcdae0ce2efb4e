import { type FileState, holdsSecret } from 'taploop/kit'
import type { Found } from './baseline.ts'
import { modeOf, withMode } from './contents.ts'
import type { Copies } from './copies.ts'
import type { Setup } from './setup.ts'

const changesInEntry = 500

/** The share of a session's room that commands leave to edits. */
export const leftToEdits = 0.1
/** What a command has written is kept only for its diff, and so only up to this share. */
const forDiffs = 0.1

/** Logs what commands have changed, with the contents from the baseline's copies. */
export async function recordFound(
  setup: Setup,
  copies: Copies,
  found: readonly Found[],
): Promise<void> {
  const { contents, limits, main } = setup
  async function keep(
    state: FileState,
    hidden: boolean,
    spare: number,
    before?: FileState,
  ): Promise<FileState> {
    if (state.type !== 'file') return state
    const bytes = await copies.get(state.id)
    // An edit has left this, and has stored it.
    if (!bytes) return state
    const base =
      before?.type === 'file' ? { state: before, bytes: await copies.get(before.id) } : undefined
    const kept =
      hidden || holdsSecret(main, bytes)
        ? contents.keepSecret(bytes, false)
        : await contents.add(bytes, spare, base)
    return withMode(kept, modeOf(state))
  }

  const room = limits.maxSessionBytes
  const changes = found.map(each => ({ ...each })).sort((a, b) => a.size - b.size)
  for (const each of changes) each.before = await keep(each.before, each.hidden, room * leftToEdits)
  const spare = Math.max(room / 2, contents.room - room * forDiffs)
  for (const each of changes) each.after = await keep(each.after, each.hidden, spare, each.before)
  await contents.flush()

  const sorted = changes
    .map(({ size, time, hidden, fromElsewhere, ...change }) => change)
    .sort((a, b) => (a.path < b.path ? -1 : 1))
  while (sorted.length > 0)
    await main.append({ type: 'checkpoint.found', changes: sorted.splice(0, changesInEntry) })
}
