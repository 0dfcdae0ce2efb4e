import { type Entry, TaploopError } from 'taploop'
import { type BlobStore, type SessionSummary, storeRules } from 'taploop/plugins'
import type { Queries } from '../database/types.ts'
import { postgresBlobs } from '../sessions/blobs.ts'
import { bodiesOf, type Extent, isHeld, type Key, pageBytes } from '../sessions/rows.ts'
import { hasCopied, markCopied, type Origin } from './ledger.ts'

/** A session as it is in the files. */
export interface Original extends SessionSummary {
  readonly entries: readonly Entry[]
  readonly blobs: BlobStore | undefined
}

/** Adds the entries that the database lacks, and compares what it then has. Says whether it added any. */
export async function copySession(
  tx: Queries,
  holder: number,
  origin: Origin,
  { id, cwd, updated, entries, blobs }: Original,
): Promise<boolean> {
  const key: Key = [origin.tenant, id]
  const [exists] = await tx.query(
    'SELECT FROM taploop.sessions WHERE tenant = $1 AND id = $2 AND length > 0',
    key,
  )
  if (!exists && (await hasCopied(tx, origin, 'session', id))) return false

  // It locks the row, whether that was there or not.
  const [row] = await tx.query<Extent & { held: boolean }>(
    `INSERT INTO taploop.sessions (tenant, id, born, epoch)
    VALUES ($1, $2, nextval('taploop.epochs'), 0)
    ON CONFLICT (tenant, id) DO UPDATE SET id = $2 RETURNING born, length, ${isHeld} AS held`,
    [...key, holder],
  )
  const { born, length, held } = row as NonNullable<typeof row>
  const isBehind = length < entries.length
  if (isBehind) {
    if (held) throw storeRules.sessionInUse(id, 'on the database')
    await insert(tx, key, entries, length)
    await tx.query(
      `UPDATE taploop.sessions SET length = $3, cwd = $4, title = $5, updated = $6,
        epoch = nextval('taploop.epochs'), holder = NULL
      WHERE tenant = $1 AND id = $2`,
      [...key, entries.length, cwd, JSON.stringify(storeRules.titleOf(entries)), updated],
    )
  }

  let seq = 0
  for await (const bodies of bodiesOf(tx, key, { born, length: entries.length })) {
    if (bodies.every(body => body === JSON.stringify(entries[seq++]))) continue
    throw new TaploopError(
      'log_conflict',
      `It differs at entry ${seq} from the session of that id in the database, which stays as it is.`,
    )
  }
  await storeRules.copyBlobs([blobs, id], [postgresBlobs(tx, origin.tenant), id])
  await markCopied(tx, origin, 'session', id)
  return isBehind
}

async function insert(
  tx: Queries,
  key: Key,
  entries: readonly Entry[],
  from: number,
): Promise<void> {
  let bodies: string[] = []
  let size = 0
  for (const entry of entries.slice(from)) {
    const body = JSON.stringify(entry)
    bodies.push(body)
    size += body.length
    if (size < pageBytes && entry.seq < entries.length) continue
    await tx.query(
      `INSERT INTO taploop.entries
      SELECT $1, $2, $3 + place, body FROM unnest($4::text[]) WITH ORDINALITY AS page (body, place)`,
      [...key, entry.seq - bodies.length, bodies],
    )
    bodies = []
    size = 0
  }
}
