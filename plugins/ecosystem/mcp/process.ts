import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { TaploopError } from 'taploop'
import type { Program, Tree } from 'taploop/kit/workspace'
import { fileInfo, startPosixTree, startWindowsTree } from 'taploop/kit/workspace'

const startTree = process.platform === 'win32' ? startWindowsTree : startPosixTree

/** Starts a program on this machine. Without a folder, in an empty one that `stop` removes. */
export async function startIn(
  folder: string | undefined,
  programIn: (cwd: string) => Promise<Omit<Program, 'cwd'>>,
): Promise<Tree> {
  const cwd = folder ?? (await mkdtemp(join(tmpdir(), 'taploop-mcp-')))
  const tidy = async (): Promise<void> => {
    if (folder === undefined) await rm(cwd, { recursive: true }).catch(() => {})
  }
  try {
    if ((await fileInfo(cwd))?.type !== 'folder')
      throw new TaploopError('not_a_folder', `Its "cwd", ${cwd}, is not a folder.`)
    const tree = await startTree({ ...(await programIn(cwd)), cwd })
    return { child: tree.child, exited: tree.exited, stop: () => tree.stop().finally(tidy) }
  } catch (error) {
    await tidy()
    throw error
  }
}
