import type { PermissionsService } from 'taploop/kit'
import { projectFolderOf, walk } from 'taploop/kit/ecosystem'
import { below, isSecret, mayHoldPassword, rulesNaming } from 'taploop/kit/permissions'
import type { Skill } from './skill.ts'

/**
 * Lets a skill's other files be read unasked, and returns a function that ends this. An allow rule
 * with a path would cover secrets too, so those, and what could not be looked into, still ask.
 */
export async function openFolder(
  { name, folder, source, scope }: Skill,
  permissions: PermissionsService,
  root: string | undefined,
): Promise<() => void> {
  // Inside the workspace no rule is needed, and around it a rule would open far more than a skill.
  if (root !== undefined && (below(root, folder) ?? below(folder, root)) !== undefined)
    return () => {}
  // Where a project's link leads, the gate's own word stands.
  if (scope === 'project' && !(root && projectFolderOf(folder, root))) return () => {}
  const { files, skipped } = await walk(folder, source)
  const rules = (path: string): string[] => rulesNaming('Read', { path, realPath: path }, undefined)
  const doubtful = [
    ...files.filter(path => isSecret(path) || mayHoldPassword(path)),
    ...skipped.map(({ path }) => path),
  ]
  const ask = [
    ...doubtful.flatMap(rules),
    ...rules(folder).map(rule => rule.replace(/\)$/, '/**/.git/**)')),
  ]
  return permissions.addRules({ allow: rules(folder), ask, origin: name })
}
