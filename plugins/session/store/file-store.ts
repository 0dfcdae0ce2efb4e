import { statSync } from 'node:fs'
import { readdir, rm, unlink } from 'node:fs/promises'
import { isAbsolute, join } from 'node:path'
import { TaploopError } from 'taploop'
import type { SessionStore, SessionSummary } from 'taploop/kit'
import { runSyncYielding, syncNames } from 'taploop/kit/workspace'
import { fileBlobs, type Retry } from './file-blobs.ts'
import { explained, FileLog, orMissing } from './file-log.ts'
import { keepTitle, readTitle, titleFileOf } from './file-title.ts'
import { type LogFile, type Reading, readLog } from './format.ts'
import { Lock } from './lock.ts'
import { checkId, isId, renamedTo, titleFrom, titleOf, unknownSession } from './rules.ts'

const extension = '.jsonl'
const noFile: LogFile = {
  header: undefined,
  entries: [],
  size: 0,
  unterminated: false,
  positions: [],
}

/**
 * A store of JSON Lines files in `home/sessions`, which only their owner can read. `retry` runs each
 * write of a blob.
 */
export function fileStore(home: string, { retry }: { readonly retry?: Retry } = {}): SessionStore {
  if (!isAbsolute(home))
    throw new TaploopError('invalid_options', `"home" must be an absolute path, not "${home}".`)
  const folder = join(home, 'sessions')
  const pathOf = (id: string, ending = extension): string => {
    checkId(id)
    return join(folder, id + ending)
  }
  const blobsOf = (id: string): string => pathOf(id, '.blobs')
  const lock = (id: string): Promise<Lock> => Lock.acquire(join(folder, `${id}.lock`), id)

  /** While its lock is held, no other session can move a log's lines. */
  const opened = new Map<string, FileLog>()

  /** Any folder on the way may be new as well, until the first log's name is on disk. */
  let isRooted = false
  async function syncName(path: string): Promise<void> {
    await syncNames(path, isRooted ? path : undefined)
    isRooted = true
  }

  async function load(id: string, reading: Reading): Promise<LogFile> {
    const path = pathOf(id)
    const exists = await runSyncYielding(() => statSync(path, { throwIfNoEntry: false }))
    const file = (exists && (await orMissing(readLog(path, reading)))) ?? noFile
    const found = file.header?.id ?? id
    // On a file system that ignores case, this is another session's file.
    if (found !== id && found.toLowerCase() === id.toLowerCase())
      throw new TaploopError('invalid_session_id', `"${id}" differs only in case from "${found}".`)
    return file
  }

  return {
    blobs: fileBlobs(blobsOf, retry),

    open: (id, cwd) =>
      explained(folder, async () => {
        const path = pathOf(id)
        const held = await lock(id)
        try {
          const file = await load(id, { resumed: true })
          // After a crash, or for a log that was copied alone. A full disk must not keep it shut.
          const renamed = file.entries.findLast(entry => renamedTo(entry) !== undefined)
          await keepTitle(path, renamed && renamedTo(renamed)).catch(() => {})
          const log = new FileLog(path, { id, cwd }, file, held, syncName, () => opened.delete(id))
          opened.set(id, log)
          return log
        } catch (error) {
          await held.release()
          throw error
        }
      }),

    read: (id, { after = 0, through = Infinity } = {}) =>
      explained(folder, async () => {
        // One that is before `after`, so that an entry follows it.
        const from = opened.get(id)?.positions.findLast(({ seq }) => seq < after)
        const enough: Reading['enough'] = ({ seq }) => seq >= through
        // An edit by hand may have moved the lines, and only a read from the start can tell damage.
        const part = from && (await load(id, { from, enough }).catch(() => undefined))
        const { entries } = part?.entries.length ? part : await load(id, { enough })
        if (entries.length === 0) throw unknownSession(id)
        return entries
      }),

    find: id => explained(folder, () => orMissing(summaryOf(id, pathOf(id)))),

    list: () =>
      explained(folder, async () => {
        const names = (await orMissing(readdir(folder))) ?? []
        for (const name of names.filter(name => name.endsWith('.lock') && isId(name.slice(0, -5))))
          await Lock.removeIfDead(join(folder, name))
        const ids = names.flatMap(name =>
          name.endsWith(extension) ? name.slice(0, -extension.length) : [],
        )
        const summaries: (SessionSummary | undefined)[] = []
        for (const id of ids.filter(isId))
          summaries.push(await orMissing(summaryOf(id, pathOf(id))))
        return summaries.filter(summary => !!summary).sort((a, b) => b.updated - a.updated)
      }),

    delete: id =>
      explained(folder, async () => {
        const path = pathOf(id)
        const held = await lock(id)
        // The log goes last, so that a deletion which was cut short can be asked for again.
        const removing = Promise.all(
          [blobsOf(id), titleFileOf(path)].map(each => rm(each, { recursive: true, force: true })),
        ).then(() => unlink(path))
        const removed = await orMissing(removing.then(() => true)).finally(() => held.release())
        if (!removed) throw unknownSession(id)
      }),
  }
}

async function summaryOf(id: string, path: string): Promise<SessionSummary> {
  const updated = Math.floor((await runSyncYielding(() => statSync(path))).mtimeMs)
  try {
    const { header, entries } = await readLog(path, {
      enough: entry => titleFrom(entry) !== undefined,
    })
    return {
      id,
      cwd: header?.cwd,
      title: (await readTitle(path)) ?? titleOf(entries) ?? '',
      updated,
    }
  } catch {
    // One damaged log must not hide the others. Opening it says what is wrong.
    return { id, title: '(cannot be read)', updated }
  }
}
