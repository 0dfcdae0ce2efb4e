import { basename, dirname } from 'node:path'
import type { FoundFile, Kind } from 'taploop/kit/ecosystem'
import { flagIn, type PromptFile, promptFile, proseIn, textIn } from 'taploop/kit/ecosystem'

/** A folder with a `SKILL.md`. */
export interface Skill extends PromptFile, Pick<FoundFile, 'folder' | 'source' | 'scope'> {
  readonly modelInvocable: boolean
}

/** How skills are found and read. */
export const skillKind: Kind<Skill> = {
  name: 'skill',
  folder: 'skills',
  read(file) {
    const written = textIn(file, 'name') ?? ''
    const shared = promptFile(
      file,
      /[a-z\d]/i.test(written) ? written : basename(dirname(file.path)),
    )
    return {
      ...shared,
      description: `${shared.description} ${proseIn(file, 'when_to_use') ?? ''}`.trim(),
      folder: file.folder,
      source: file.source,
      scope: file.scope,
      modelInvocable: !flagIn(file, 'disable-model-invocation'),
    }
  },
}
