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
