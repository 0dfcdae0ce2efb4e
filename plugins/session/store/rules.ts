import { type Entry, TaploopError, textOf } from 'taploop'
import { type BlobStore, head } from 'taploop/kit'

export { collectEntries } from './collect.ts'

/** An id becomes a file name, so every store holds it to what is safe as one. */
export function checkId(id: string): void {
  if (isId(id)) return
  throw new TaploopError(
    'invalid_session_id',
    `${JSON.stringify(head(String(id), 140))} cannot be a session id. Use up to 128 letters, digits, ` +
      '".", "_" and "-", starting with a letter or digit.',
  )
}

export function isId(id: unknown): boolean {
  return typeof id === 'string' && /^[A-Za-z0-9][\w.-]{0,127}$/.test(id)
}

/** The name of a blob becomes a file name too. */
export function checkBlobName(name: string): void {
  if (!isBlobName(name))
    throw new TaploopError('invalid_arguments', 'The name of a blob must be a SHA-256 in hex.')
}

export function isBlobName(name: string): boolean {
  return /^[\da-f]{64}$/.test(name)
}

/** Gives one session the blobs of another that it lacks. */
export async function copyBlobs(
  [from, fromId]: readonly [BlobStore | undefined, string],
  [to, toId]: readonly [BlobStore | undefined, string],
): Promise<void> {
  const present = new Set(await to?.names(toId))
  for (const name of (await from?.names(fromId)) ?? []) {
    const bytes = present.has(name) ? undefined : await from?.get(fromId, name)
    if (bytes) await to?.put(toId, name, bytes)
  }
}

/** Whether an entry is the next one, as against the last one offered again. Refuses any other. */
export function isNext(entry: Entry, stored: number): boolean {
  if (entry.seq === stored + 1 || entry.seq === stored) return entry.seq > stored
  throw new TaploopError('log_conflict', `Entry ${entry.seq} cannot follow entry ${stored}.`)
}

/** How long a title may be. */
export const titleChars = 100

/** The title of a session with these entries, if it has one yet. */
export function titleOf(entries: readonly Entry[]): string | undefined {
  const giver =
    entries.findLast(entry => renamedTo(entry) !== undefined) ??
    entries.find(entry => titleFrom(entry) !== undefined)
  return giver && (renamedTo(giver) ?? titleFrom(giver))
}

/** The title that this entry gives its session in place of any other, if it is a rename. */
export function renamedTo(entry: Entry): string | undefined {
  return entry.type === 'session.renamed' ? entry.title : undefined
}

/** The title that this entry gives a session that has none, if it is a person's message. */
export function titleFrom(entry: Entry): string | undefined {
  if (entry.type !== 'message' || entry.agentId !== 'main') return undefined
  const { message } = entry
  if (message.role !== 'user' || message.source !== undefined) return undefined
  const words = head(
    head(textOf(message).trimStart(), 1000).replace(/\s+/g, ' ').trim(),
    titleChars,
  )
  return words || (message.content.some(({ type }) => type === 'image') ? 'Image' : '')
}

export function unknownSession(id: string): TaploopError {
  return new TaploopError('unknown_session', `There is no session "${id}".`)
}

export function sessionInUse(id: string, where: string): TaploopError {
  return new TaploopError('session_in_use', `Session "${id}" is open ${where}. Close it first.`)
}

export function logClosed(id: string): TaploopError {
  return new TaploopError('session_closed', `The log of session "${id}" is closed.`)
}
