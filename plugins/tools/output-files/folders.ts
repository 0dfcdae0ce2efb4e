import { randomBytes } from 'node:crypto'
import { lstat, mkdtemp, readdir, readFile, realpath, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { runProgram, type WorkspaceService } from 'taploop/kit'
import { isOwnerRunning, ownerTag } from 'taploop/kit/workspace'

const prefix = 'taploop-output-'
/** Says which process a folder belongs to, so that another can remove it after a crash. */
const ownerFile = '.owner-v1'
const timeoutMs = 5000

/** A new folder that only its owner can enter. */
export interface Folder {
  /** A real path of the workspace. */
  readonly path: string
  remove(): Promise<unknown>
}

/** Makes a folder for one session. */
export type Folders = (workspace: WorkspaceService) => Promise<Folder>

/** Makes an engine's folders, each where its session's tools and commands see it. */
export function outputFolders(): Folders {
  let swept: Promise<unknown> | undefined
  return async workspace => {
    if (workspace.scratch) return { path: workspace.scratch, remove: async () => {} }
    if (workspace.address || workspace.sandboxed) return folderInside(workspace)
    swept ??= sweep().catch(() => {})
    await swept
    const path = await realpath(await mkdtemp(join(tmpdir(), prefix)))
    await writeFile(join(path, ownerFile), ownerTag())
    return { path, remove: () => rm(path, { recursive: true, force: true }) }
  }
}

async function folderInside(workspace: WorkspaceService): Promise<Folder> {
  const path = `${await workspace.realPath('/tmp')}/${prefix}${randomBytes(4).toString('hex')}`
  // With -p, neither program can be the project's own.
  const run = (script: string) =>
    runProgram(workspace, ['/bin/sh', '-c', `command -p ${script} "$0"`, path], { timeoutMs })
  const { code, stderr } = await run('mkdir -m 700')
  if (code !== 0) throw new Error(stderr.trim())
  return { path, remove: () => run('rm -rf') }
}

async function sweep(): Promise<void> {
  const names = (await readdir(tmpdir())).filter(name => name.startsWith(prefix))
  await Promise.allSettled(names.map(name => removeIfAbandoned(join(tmpdir(), name))))
}

async function removeIfAbandoned(path: string): Promise<void> {
  const stats = await lstat(path)
  if (!stats.isDirectory() || stats.uid !== (process.getuid?.() ?? stats.uid)) return
  const owner = await readFile(join(path, ownerFile), 'utf8')
  if (isOwnerRunning(owner) === false) await rm(path, { recursive: true })
}
