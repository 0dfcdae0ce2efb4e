import type { Call, Content } from 'taploop'
import type { WorkspaceService } from 'taploop/kit'
import { mentionsIn, type Spelling } from './parse.ts'

/** Something that was mentioned and exists. */
export interface Mention {
  /** The path as it was written, in quotes. */
  readonly name: string
  /** The call that shows it. */
  readonly call: Omit<Call, 'id'>
}

/** A pasted log can hold any number of `@`, and each costs a look at the disk. */
const maxLookups = 200

/** Unlike `@alice`, these were hardly meant as anything but a path. */
const pathLike = /\/|\.[a-z]\w*$|\s/i

/** What these parts mention, in order and each once, and the paths in them that do not exist. */
export async function findMentions(
  parts: readonly Content[],
  workspace: WorkspaceService,
): Promise<{ found: Mention[]; missing: string[] }> {
  const missing = new Set<string>()
  const found = new Map<string, Mention>()
  let lookups = 0
  for (const part of parts) {
    if (part.type !== 'text' || part.literal || !part.text.includes('@')) continue
    for (const spellings of mentionsIn(part.text)) {
      if (++lookups > maxLookups) break
      const mention = await firstThatExists(spellings, workspace)
      if (mention) found.set(JSON.stringify(mention.call), mention)
      const plainest = spellings.at(-1)?.path ?? ''
      if (!mention && pathLike.test(plainest)) missing.add(JSON.stringify(plainest))
    }
  }
  return { found: [...found.values()], missing: [...missing] }
}

async function firstThatExists(
  spellings: readonly Spelling[],
  workspace: WorkspaceService,
): Promise<Mention | undefined> {
  for (const { path: written, lines } of spellings) {
    // Most words after an `@` are no paths, and some are not even valid as one.
    const info = await workspace.stat(written).catch(() => undefined)
    if (!info) continue
    const path = workspace.resolve(written)
    const call =
      info.type === 'folder'
        ? { name: 'Glob', input: { pattern: '*', path } }
        : { name: 'Read', input: { file_path: path, ...lines } }
    return { name: JSON.stringify(written), call }
  }
  return undefined
}
