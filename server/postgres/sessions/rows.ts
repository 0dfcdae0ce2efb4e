import { type Entry, TaploopError } from 'taploop'
import { storeRules } from 'taploop/plugins'
import type { Queries } from '../database/types.ts'

/** Names a session. Every statement takes these as `$1` and `$2`. */
export type Key = readonly [tenant: string, id: string]

/** How much of which session there is to read. */
export interface Extent {
  readonly born: string
  readonly length: number
  /** How many entries are left out at the start. */
  readonly after?: number
}

/** About the most text that one statement carries, unless a single entry is larger. */
export const pageBytes = 4 * 1024 * 1024

/** Whether a row of `taploop.sessions` has a live writer. `$3` is the asker's own holder. */
export const isHeld = 'coalesce(sessions.holder = $3 OR taploop.is_alive(sessions.holder), false)'

/** An epoch later than that of every opening so far. */
export async function nextEpoch(on: Queries): Promise<string> {
  const [drawn] = await on.query("SELECT nextval('taploop.epochs') AS epoch")
  return drawn?.epoch as string
}

/** Refuses a name that PostgreSQL would not keep as it is, since two could then become one. */
export function checkTenantName(tenant: unknown): asserts tenant is string {
  if (typeof tenant === 'string' && /^[^\0]{1,200}$/.test(tenant) && tenant.isWellFormed()) return
  throw new TaploopError('invalid_options', '"tenant" must be a name of 1 to 200 characters.')
}

/** The text of each entry, fetched a page at a time. */
export async function* bodiesOf(on: Queries, key: Key, extent: Extent): AsyncGenerator<string[]> {
  for (let { after = 0 } = extent; after < extent.length; ) {
    const rows = await on.query<{ seq: number; body: string }>(
      `SELECT seq, body FROM (
        SELECT seq, body, sum(octet_length(body)) OVER (ORDER BY seq) - octet_length(body) AS before
        FROM taploop.entries WHERE tenant = $1 AND id = $2 AND seq > $4 AND seq <= $5
      ) page
      WHERE before < $6
        AND EXISTS (SELECT FROM taploop.sessions WHERE tenant = $1 AND id = $2 AND born = $3)
      ORDER BY seq`,
      [...key, extent.born, after, Math.min(after + 2000, extent.length), pageBytes],
    )
    if (rows.at(-1)?.seq !== after + rows.length) throw await missing(on, key, extent)
    after += rows.length
    yield rows.map(({ body }) => body)
  }
}

/** A session's entries. Beside them, only one page of text is in memory. */
export function entriesOf(
  on: Queries,
  key: Key,
  extent: Extent,
  resumed = false,
): Promise<Entry[]> {
  let seq = extent.after ?? 0
  function parse(body: string): Entry {
    seq++
    try {
      return JSON.parse(body)
    } catch {
      throw damaged(key, `entry ${seq} is not JSON`)
    }
  }
  async function* pages(): AsyncGenerator<Entry[]> {
    for await (const bodies of bodiesOf(on, key, extent)) yield bodies.map(parse)
  }
  return storeRules.collectEntries(pages(), { resumed })
}

async function missing(on: Queries, key: Key, { born }: Extent): Promise<TaploopError> {
  const [still] = await on.query(
    'SELECT FROM taploop.sessions WHERE tenant = $1 AND id = $2 AND born = $3',
    [...key, born],
  )
  return still ? damaged(key, 'an entry is missing') : storeRules.unknownSession(key[1])
}

function damaged([, id]: Key, problem: string): TaploopError {
  const message = `Session "${id}" is damaged in taploop.entries: ${problem}. It was left as it is.`
  return new TaploopError('log_damaged', message)
}
