import { isAbsolute } from 'node:path'
import type { Call, JsonObject, Output } from 'taploop'
import type { ChangedFile, Tool } from '../contracts/tools.ts'

const known = new WeakMap<JsonObject, Map<string, readonly Call[]>>()

/** The calls that a call with checked input stands for, if its tool has `parts`. Always the same. */
export function partsOf(tool: Tool | undefined, { id, input }: Call): readonly Call[] | undefined {
  if (!tool?.parts) return undefined
  const byId = known.get(input) ?? new Map<string, readonly Call[]>()
  const cached = byId.get(id)
  if (cached) return cached
  const parts = tool.parts(input).map((part, at) => {
    const call = { id: `${id}.${at + 1}`, name: part.name, input: Object.freeze(part.input) }
    return Object.freeze({ ...call, partOf: id })
  })
  known.set(input, byId.set(id, parts))
  return parts
}

/** What a call that changes several files has done to each. Empty for any other result. */
export function changedFilesOf({ details }: Pick<Output, 'details'>): readonly ChangedFile[] {
  const files = details?.changedFiles
  if (!Array.isArray(files)) return []
  return files.filter(file => typeof file?.path === 'string' && typeof file.diff === 'string')
}

/** The files that a call has read or changed, as its input or else its result names them. */
export function pathsUsedBy({ input }: Call, output: Output): string[] {
  if (output.status !== 'ok') return []
  const named = input.file_path ?? input.notebook_path
  if (typeof named !== 'string') return changedFilesOf(output).map(({ path }) => path)
  // A stored call has the path as the model wrote it, perhaps after a `cd`.
  const { realPath } = (output.details?.seen ?? {}) as { readonly realPath?: unknown }
  return [typeof realPath === 'string' && !isAbsolute(named) ? realPath : named]
}

/** The fields of a call's input that masking may leave out: neither short, nor a path. */
export function longFieldsOf({ input }: Call): string[] {
  return Object.keys(input).filter(
    name => !/path$/i.test(name) && JSON.stringify(input[name] ?? 0).length > 120,
  )
}
