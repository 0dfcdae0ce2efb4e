import type { Session } from 'taploop'
import type { Checkpoint, RewindOutcome } from 'taploop/plugins'
import { callIfPresent } from '../../common/actions.ts'
import { ifClosed } from './sessions.ts'

/** What one turn did to one file. */
export interface Change {
  readonly sessionId: string
  /** The checkpoint's. */
  readonly id: string
  readonly path: string
}

/** The turns that changed files, newest first. */
export async function checkpointsWithFiles(session: Session): Promise<Checkpoint[]> {
  const all =
    (await callIfPresent(session, 'checkpoint.list', { changed: true }).catch(ifClosed)) ?? []
  return all.filter(({ restores }) => !restores).reverse()
}

/** Takes a file back to before a turn. It is never forced, so a later change makes it a conflict. */
export async function revert(session: Session, { id, path }: Change): Promise<RewindOutcome> {
  return session.call('checkpoint.revert', { id, path })
}
