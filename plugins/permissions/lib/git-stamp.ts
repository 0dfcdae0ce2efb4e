import { basename, delimiter, dirname, join } from 'node:path'
import type { EntryStats, WorkspaceService } from 'taploop/kit'
import { isEarlier, upTo } from 'taploop/kit/workspace'

/** The state of the files that decide which repository git finds, its settings, and its submodules. */
export interface GitStamp {
  readonly text: string
  /** The files of settings outside the repository that it covers. */
  readonly outside: readonly string[]
}

/** These send git to other files. */
const redirects = /^GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|CONFIG.*)$/
/** Linux's own git. Another build may look for the system's settings at a path that it does not tell. */
const systemGit = '/usr/bin/git'
const inGitFolder = ['HEAD', 'config', 'config.worktree', 'index', 'objects', 'refs']

/**
 * Gives the same text again only if none of those files has changed. There is none unless `top` has
 * a plain `.git` folder with no link among these files, nor if one has only just changed.
 */
export async function gitStamp(
  cwd: string,
  top: string,
  workspace: WorkspaceService,
): Promise<GitStamp | undefined> {
  const { disk, env } = workspace
  const now = Date.now()
  if (!disk || Object.keys(env).some(name => redirects.test(name))) return undefined
  if (process.platform !== 'linux' || (await gitOf(workspace)) !== systemGit) return undefined
  if ((await workspace.realPath(cwd)) !== cwd) return undefined
  const [own] = await disk.inspect(top, ['.git'])
  if (!own || (own.mode & 0o170000) !== 0o040000) return undefined
  const names = await disk.list(join(top, '.git'))
  if (names.some(name => /^(commondir$|sharedindex\.)/i.test(name))) return undefined
  // With either of these, a folder on the way up could be taken for a repository.
  for (const folder of upTo(cwd, top).slice(0, -1))
    if ((await disk.inspect(folder, ['.git', 'HEAD'])).some(Boolean)) return undefined

  const { HOME = '/', XDG_CONFIG_HOME } = env
  const outside = [
    '/etc/gitconfig',
    join(HOME, '.gitconfig'),
    join(XDG_CONFIG_HOME || join(HOME, '.config'), 'git/config'),
  ]
  const found = await disk.inspect(join(top, '.git'), inGitFolder)
  for (const path of [systemGit, ...outside]) {
    const real = (await workspace.stat(path)) && (await workspace.realPath(path))
    found.push(real ? (await disk.inspect(dirname(real), [basename(real)]))[0] : undefined)
  }
  const isSure = (stats?: EntryStats): boolean =>
    !stats || ((stats.mode & 0o170000) !== 0o120000 && isEarlier(stats.ctimeMs, now))
  if (!found.every(isSure)) return undefined
  const states = found.map(stats => stats && [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs])
  return { text: JSON.stringify([cwd, top, own.ino, own.mode, states]), outside }
}

async function gitOf(workspace: WorkspaceService): Promise<string | undefined> {
  for (const folder of workspace.env.PATH?.split(delimiter) ?? [])
    if (await workspace.stat(join(folder, 'git'))) return workspace.realPath(join(folder, 'git'))
  return undefined
}
