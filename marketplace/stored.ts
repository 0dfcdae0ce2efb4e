import { mkdir } from 'node:fs/promises'
import { dirname } from 'node:path'
import { type JsonObject, TaploopError } from 'taploop'
import { replaceFile, schemaProblem } from 'taploop/plugins'
import { readJson } from './json.ts'

const version = 1

/** Reads one of the marketplace's own files. `undefined` means that there is none yet. */
export async function readStored<Value>(
  path: string,
  schema: JsonObject,
): Promise<Value | undefined> {
  const stored = await readJson(path)
  if (!stored) return undefined
  if (stored.version !== version)
    throw new TaploopError(
      'unsupported_format',
      `${path} has version ${JSON.stringify(stored.version)}, and this Taploop reads version ${version}. Upgrade Taploop.`,
    )
  const problem = schemaProblem(schema, stored)
  if (problem) throw new TaploopError('invalid_file', `${path} cannot be used: ${problem}.`)
  return stored as Value
}

/** Replaces one of those files whole, so that no reader sees half of it. */
export function writeStored(path: string, value: object): Promise<void> {
  return replaceFile(path, `${JSON.stringify({ version, ...value }, null, 2)}\n`)
}

/** Runs work while no other process changes `path`. `held` aborts if the lock is lost. */
export async function underLock<Value>(
  path: string,
  work: (held: AbortSignal) => Promise<Value>,
): Promise<Value> {
  const { lock } = await import('proper-lockfile')
  const held = new AbortController()
  await mkdir(dirname(path), { recursive: true })
  const release = await lock(path, {
    realpath: false,
    // Long enough to outlast the lock of a process that died, which is stale after 10 s.
    retries: { retries: 400, minTimeout: 5, maxTimeout: 100, randomize: true },
    onCompromised: error => held.abort(error),
  }).catch((cause: NodeJS.ErrnoException) => {
    if (cause.code !== 'ELOCKED') throw cause
    throw new TaploopError('busy', `Another process is changing ${path}. Try again.`, { cause })
  })
  try {
    return await work(held.signal)
  } finally {
    if (!held.signal.aborted) await release()
  }
}
