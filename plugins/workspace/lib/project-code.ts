import { delimiter, isAbsolute, join, sep } from 'node:path'
import type { WorkspaceService } from 'taploop/kit'
import type { Environment } from './environment.ts'

/** The variables that name where programs, libraries, or settings that run programs are found. */
const locatesCode =
  /^((|LD_LIBRARY_|DYLD_LIBRARY_|NODE_|GIT_EXEC_|RIPGREP_CONFIG_|PYTHON|CLASS)PATH|LD_PRELOAD|PERL5LIB|RUBYLIB|VIRTUAL_ENV|NVM_DIR|BASH_ENV|GIT_CONFIG_GLOBAL)$/

const answers = new WeakMap<WorkspaceService, Map<string, Promise<boolean>>>()

/** Whether a path is the project's to change, by its name or by where it leads. */
function isOwn(path: string, workspace: WorkspaceService): Promise<boolean> {
  const { root, projectRoot = root } = workspace
  const inside = (each: string): boolean =>
    [root, projectRoot].some(folder => join(each, sep).startsWith(join(folder, sep)))
  const known = answers.get(workspace) ?? new Map<string, Promise<boolean>>()
  answers.set(workspace, known)
  const answer =
    known.get(path) ??
    (!isAbsolute(path) || inside(path)
      ? Promise.resolve(true)
      : workspace.realPath(path).then(inside, () => false))
  known.set(path, answer)
  return answer
}

/** Only here can a confined command leave a file for one that is not confined. */
const hasTwoSides = ({ address, sandboxed, root }: WorkspaceService): boolean =>
  !address && !sandboxed && root !== sep

/** The folders on the `PATH` that lie in the workspace, such as a virtualenv's. */
export async function programFoldersIn(workspace: WorkspaceService): Promise<string[]> {
  const folders = (hasTwoSides(workspace) && workspace.env.PATH?.split(delimiter)) || []
  const own = await Promise.all(folders.map(folder => isOwn(folder, workspace)))
  return folders.filter((_, at) => own[at])
}

/** The same variables, less whatever in them would have a program load code from the workspace. */
export async function withoutProjectCode(
  env: Environment,
  workspace: WorkspaceService,
): Promise<Environment> {
  if (!hasTwoSides(workspace)) return env
  const kept = { ...env }
  for (const [name, value] of Object.entries(env).filter(([each]) => locatesCode.test(each))) {
    const paths = value.split(delimiter)
    const own = await Promise.all(paths.map(path => isOwn(path, workspace)))
    kept[name] = paths.filter((_, at) => !own[at]).join(delimiter)
    // Without a `PATH`, bash would look in the current folder too.
    if (name === 'PATH') kept[name] ||= '/usr/bin:/bin'
    else if (kept[name] === '') delete kept[name]
  }
  return kept
}
