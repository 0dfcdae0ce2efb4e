import type { Json, SessionContext } from 'taploop'
import { CommandHooks, type Origin } from 'taploop/kit'
import { fieldIn } from './fields.ts'
import type { Markdown } from './front-matter.ts'
import type { FoundFile } from './scan.ts'

/** The `hooks` in a file's front matter, as a log may hold them. */
export interface Guards extends Pick<Origin, 'path' | 'scope'> {
  readonly hooks: Json
}

/** The same, with what they need to run. */
export interface FileHooks extends Guards, Pick<Origin, 'bundle'> {}

const maxSize = 100_000

/** The value of `hooks`, or its text if that is not plainly written YAML. Text runs nothing. */
export function hooksOf(file: Markdown): Json | undefined {
  const field = fieldIn(file, 'hooks')
  if (!field) return undefined
  const json = jsonOf(field.value) ?? field.raw
  return field.raw ? json : JSON.stringify(json)
}

/** A file's hooks, if it has any. */
export function fileHooksIn(file: FoundFile): FileHooks | undefined {
  const hooks = hooksOf(file)
  if (hooks === undefined) return undefined
  const scope = file.scope === 'project' ? 'project' : 'user'
  if (scope === 'project' && !file.trusted)
    file.remark(
      'its "hooks" wait until the folder is trusted, and a call that one would check asks',
    )
  return { hooks, path: file.path, scope, bundle: file.bundle }
}

/** Runs them, or asks in their place if the folder is not trusted. Returns what ends this. */
export function runHooks(context: SessionContext, given: FileHooks): () => void {
  const { hooks, ...origin } = given
  if (origin.scope === 'project' && !context.session.trusted)
    return askInstead(context, given, 'It waits until the folder is trusted')
  return context.optional(CommandHooks)?.add({ hooks }, origin) ?? (() => {})
}

/** Has each call ask that they would check, and returns a function that ends this. */
export function askInstead(
  { optional }: SessionContext,
  { hooks, path, scope }: Guards,
  reason: string,
  agentType?: string,
): () => void {
  const unusable = { path, scope, reason, agentType }
  return optional(CommandHooks)?.askInstead?.({ hooks }, unusable) ?? (() => {})
}

/** With aliases, a few lines of YAML can stand for a huge value, or for one that holds itself. */
function jsonOf(value: unknown): Json | undefined {
  let size = 0
  const measured = (key: string, part: unknown): unknown => {
    size += 1 + key.length + (typeof part === 'string' ? part.length : 0)
    if (size > maxSize) throw new RangeError()
    return part
  }
  try {
    return JSON.parse(JSON.stringify(value, measured))
  } catch {
    return undefined
  }
}
