import { basename, dirname } from 'node:path'
import type { FoundFile, Kind, Paths } from 'taploop/kit/ecosystem'
import {
  flagIn,
  type PromptFile,
  pathsIn,
  promptFile,
  proseIn,
  textIn,
} from 'taploop/kit/ecosystem'

/** A folder with a `SKILL.md`. */
export interface Skill extends PromptFile, Pick<FoundFile, 'folder' | 'source' | 'scope'> {
  readonly modelInvocable: boolean
  /** The model is told of it once it touches one of these. */
  readonly paths: Paths | undefined
}

/** How skills are found and read. */
export const skillKind: Kind<Skill> = {
  name: 'skill',
  folder: 'skills',
  nameByPath: path => basename(dirname(path)),
  read(file) {
    const written = textIn(file, 'name') ?? ''
    const shared = promptFile(
      file,
      /[\p{L}\p{N}]/u.test(written) ? written : basename(dirname(file.path)),
    )
    return {
      ...shared,
      description: `${shared.description} ${proseIn(file, 'when_to_use') ?? ''}`.trim(),
      paths: pathsIn(file, file.variables.CLAUDE_PROJECT_DIR ?? file.folder),
      folder: file.folder,
      source: file.source,
      scope: file.scope,
      modelInvocable: !flagIn(file, 'disable-model-invocation'),
    }
  },
}
