import { clip } from 'taploop/kit'
import type { SimpleCommand } from 'taploop/kit/permissions'
import { below, isDestructive, isSecret, mayHoldPassword } from 'taploop/kit/permissions'
import type { Judgement } from '../judgement.ts'
import type { CommandContext } from './accesses.ts'
import { guessedAccesses } from './effects.ts'

const maxNamed = 5

/** Tells a person of the secrets that these commands are given, by name or in a folder. */
export async function secretsNotice(
  commands: ReadonlyMap<SimpleCommand, readonly CommandContext[]>,
  judgement: Judgement,
): Promise<string | undefined> {
  const { places } = judgement.policy
  const names = new Set<string>()
  for (const [command, wheres] of commands)
    for (const where of isDestructive(command.words) ? [] : wheres) {
      // The model may read this too, so it tells nothing new of what lies outside the workspace.
      const files = (await guessedAccesses(command, where, true)).flatMap(access => {
        if (access.type === 'within') return access.files.filter(at => at.place === 'workspace')
        return access.type === 'mention' ? access.at : []
      })
      for (const file of files) {
        const { path, realPath, place } = file
        if (names.size > maxNamed) break
        if (place !== 'workspace') {
          if (isSecret(path)) names.add(path)
          continue
        }
        if (![path, realPath].some(each => isSecret(each) || mayHoldPassword(each))) continue
        const rulings = await judgement.on({ kind: 'read', ...file, reveals: 'contents' })
        if (rulings.some(({ outcome }) => outcome !== 'allow') && (await places.exists(path)))
          names.add(below(places.folder, path) ?? path)
      }
    }
  const listed = [...names].map((name, at) => (at < maxNamed ? clip(name, 200) : 'and more'))
  return names.size > 0 ? `It may read or change secrets: ${listed.join(', ')}.` : undefined
}
