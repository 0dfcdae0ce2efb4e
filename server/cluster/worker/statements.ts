// An owner's statements. Each is safe to repeat, and stands alone, so a frozen worker holds no lock.
import { channels } from '../schema.ts'

/** A session's row, as a new owner finds it. */
export interface Claimed {
  readonly tenant: string
  readonly id: string
  readonly setup: string
  readonly made: boolean
  readonly epoch: number
  readonly version: number
  readonly lastEvent: number
  readonly bytes: number
  readonly entries: number
  readonly taken: number
  readonly progress: string | null
}

/** Fences every earlier owner out. A worker that wakes to a task of long ago displaces nobody. */
export const claim = `
  update taploop.served set epoch = epoch + 1, owned = true, scheduled = $2
  where instance = $1 and scheduled <= $2
  returning tenant, id, setup, made, epoch, entries, taken, progress, version::float8,
    last_event::float8 as "lastEvent", event_bytes::float8 as bytes`

/** The requests after `$3` that have no answer. It gives no row at all if the session is lost. */
export const unseen = `
  select position, ask from taploop.served served left join taploop.requests request
    on request.instance = served.instance and position > $3 and answer is null
  where served.instance = $1 and epoch = $2 order by position`

/** A request that comes before this keeps the session owned, and one after it wakes the workflow. */
export const release = `
  update taploop.served set owned = $3 or last_request > taken
    or exists (select from taploop.requests where instance = $1 and answer is null)
  where instance = $1 and epoch = $2 returning owned`

/** Whoever waits for any of the session's rows finds it gone. */
export const remove = `
  with gone as (delete from taploop.served where instance = $1 and epoch = $2 returning 1)
  select pg_notify('${channels.events}', $1), pg_notify('${channels.answers}', $1) from gone`
