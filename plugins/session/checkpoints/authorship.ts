import type { FoundChange } from 'taploop/kit'
import { isEarlier } from 'taploop/kit/tools'
import { liesIn } from 'taploop/kit/workspace'
import type { Found } from './baseline.ts'
import type { WritingCommand } from './effects.ts'

/** A command whose call is running, or has just returned. Times are epoch milliseconds. */
export interface Run {
  readonly command: WritingCommand
  /** Aborts when the turn that started it ends. */
  readonly turn: AbortSignal
  /** When the look before it had ended. */
  readonly called: number
  returned?: number
}

/** A command that goes on in the background. */
export interface Task extends Pick<Run, 'command' | 'turn'> {
  /** It has come to its end by itself, as a job does and a server does not. */
  finished?: boolean
}

/** What may have made a change, and when the look that found it began. */
export interface Writers {
  readonly runs: readonly Run[]
  readonly tasks: readonly Task[]
  readonly now: number
  readonly trustedMs: number
}

type Doubt = Pick<FoundChange, 'presumed' | 'uncertain' | 'besideTask'>

/**
 * How far a change may be the person's. No file system says who wrote, so this goes by the line and
 * by the time. A guess either is a conflict, or is `presumed` and named by the rewind.
 */
export function doubtOf(change: Found, writers: Writers): Doubt {
  const { before, after, path } = change
  const { runs, tasks } = writers
  // To bring a file back overwrites nothing, and a new folder is removed only if it is empty.
  if (after.type === 'absent' && runs.length > 0) return {}
  if (before.type === 'absent' && after.type === 'folder') return {}
  const claims = runs.map(run => claimOf(run, change, writers))
  if (claims.includes('sure')) return {}
  if (claims.includes('likely') || tasks.some(({ command }) => names(command, path)))
    return { presumed: true }
  const isAwaited = runs.length > 0 || tasks.some(({ finished, turn }) => finished || !turn.aborted)
  return { uncertain: true, ...(!isAwaited && { besideTask: true }) }
}

/** Whether the line visibly writes this path, or a folder around it. */
export function names({ written }: WritingCommand, path: string): boolean {
  return written.some(each => liesIn(each, path))
}

function claimOf(
  { command, called, returned }: Run,
  { path, before, time }: Found,
  { now, trustedMs }: Writers,
): 'sure' | 'likely' | undefined {
  const start = command.started() ?? called
  const end = returned ?? now
  const written = time ?? end
  // A time that is yet to come is that of another machine's clock.
  if (returned && written > returned + 1 && written <= Date.now() + 1) return undefined
  const isBrief = end - start < trustedMs
  if (!names(command, path)) {
    const isDuring = end - written < trustedMs && !isEarlier(written, called)
    return isBrief && isDuring && !command.spelledOut ? 'likely' : undefined
  }
  if (isBrief) return 'sure'
  // As in `sed -i … a.go && make test`, where the person has the whole test run to save a.go.
  const isAtEdge = Math.min(written - start, end - written) < trustedMs
  return isAtEdge || (command.spelledOut && before.type === 'absent') ? 'likely' : undefined
}
