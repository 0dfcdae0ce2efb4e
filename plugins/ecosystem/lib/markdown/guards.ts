import type { Json, SessionContext } from 'taploop'
import { CommandHooks, type Origin } from 'taploop/kit'
import { fieldIn } from './fields.ts'
import type { FoundFile } from './scan.ts'

/** The `hooks` in a file's front matter. They do not run, so a call that they would check asks. */
export interface Guards extends Pick<Origin, 'path' | 'scope'> {
  readonly hooks: Json
}

const maxSize = 100_000

/** A file's hooks, if it has any. */
export function guardsIn(file: FoundFile): Guards | undefined {
  const field = fieldIn(file, 'hooks')
  if (!field) return undefined
  file.remark(`line ${field.line}: its "hooks" do not run, so a call that one would check asks`)
  const scope = file.scope === 'project' ? 'project' : 'user'
  return { hooks: jsonOf(field.value) ?? field.raw, path: file.path, scope }
}

/** Has those calls ask, and returns a function that ends this. */
export function askInstead(
  { optional }: SessionContext,
  { hooks, ...origin }: Guards,
  agentType?: string,
): () => void {
  const reason = 'Taploop runs no hooks from front matter. Move it to the settings'
  return (
    optional(CommandHooks)?.askInstead?.({ hooks }, { ...origin, reason, agentType }) ?? (() => {})
  )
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
