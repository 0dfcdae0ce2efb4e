import { basename, join } from 'node:path'
import type { Traversal } from 'taploop/kit/permissions'
import { native } from 'taploop/kit/permissions'
import { probe } from 'taploop/kit/workspace'
import { type Access, type CommandContext, unknownRead } from './accesses.ts'

/** ripgrep exits with 1 if there is no file, and with 2 even if only one folder was unreadable. */
const listed = (code: number | null, output: string): boolean =>
  code === 0 || code === 1 || (code === 2 && output !== '')

/** The files that a recursive reader would reach through the folders among its paths. */
export async function traversalsOf(
  traversal: Traversal,
  paths: readonly string[],
  where: CommandContext,
): Promise<Access[]> {
  const accesses: Access[] = []
  for (const path of new Set(paths)) {
    if (path !== '')
      accesses.push(...(await list(traversal, native(path), where).catch(() => [unknownRead])))
  }
  return accesses
}

async function list(
  { listing, keeps = () => true, followsLinks }: Traversal,
  path: string,
  { places, folder: cwd, signal }: CommandContext,
): Promise<Access[]> {
  if (!places.workspace || cwd === undefined) return [unknownRead]
  const root = await places.locate(path, cwd)
  if (!root.isFolder) return []

  const args = ['--files', '--null', ...listing, ...(followsLinks ? ['--follow'] : []), '--', path]
  const output = await probe(places.workspace, { program: 'ripgrep', args, cwd }, signal, listed)
  const names = output
    .split('\0')
    .filter(file => file !== '' && keeps(basename(file)))
    .map(file => file.slice(path.length))
  const files = followsLinks
    ? await places.follow(names.map(name => join(root.path, name)))
    : names.map(name => places.at(join(root.path, name), join(root.realPath, name)))
  return [{ type: 'traversal', files }]
}
