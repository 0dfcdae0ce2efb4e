import { existsSync, lstatSync } from 'node:fs'
import { lstat, readlink, realpath } from 'node:fs/promises'
import { dirname, isAbsolute, join, relative, sep } from 'node:path'
import { TaploopError } from 'taploop'
import { fs, ifMissing, listFolder, readWhole } from 'taploop/kit/workspace'
import { surveyBundle } from 'taploop/plugins'
import type { Job } from '../types.ts'
import { committedTree } from './checkout.ts'
import { git } from './git.ts'
import { limits } from './limits.ts'
import { packlist } from './packlist.ts'
import { copyTree, listedTree, type Tree, unsafe } from './tree.ts'

const leftOut = /(^|\/)(\.git|node_modules)$/
const slashed = (path: string): string => path.replaceAll(sep, '/')

/** Copies the package in a folder. */
export async function copyFolder(path: string, into: string, job: Job): Promise<void> {
  const folder = await realpath(path).catch(() => undefined)
  if (!folder || !(await lstat(folder)).isDirectory())
    throw new TaploopError('not_found', `There is no folder at ${path}. Check the path.`)
  const packed = await packedTree(folder)
  await copyTree(packed ?? diskTree(folder), '', into, job.signal).catch(async error => {
    if (packed || error.code !== 'unsafe_path') throw error
    const around = await repositoryAround(folder, job).catch(() => undefined)
    job.signal.throwIfAborted()
    if (!around) throw error
    await copyTree(around.tree, around.top, into, job.signal)
  })
}

function diskTree(folder: string): Tree {
  return async name => {
    const path = join(folder, name)
    const info = leftOut.test(name)
      ? undefined
      : await fs
          .shortCall(
            path,
            () => lstatSync(path),
            () => lstat(path),
          )
          .catch(ifMissing)
    if (!info) return undefined
    if (info.isDirectory()) {
      const names = (await listFolder(path)).filter(each => !leftOut.test(each))
      return { type: 'folder', names: new Set(names) }
    }
    if (info.isSymbolicLink()) {
      const given = await readlink(path)
      const real = isAbsolute(given) && (await realpath(given).catch(() => given))
      return { type: 'link', target: slashed(real ? relative(dirname(path), real) : given) }
    }
    if (!info.isFile()) throw unsafe(name, 'is not a file, a folder or a link')
    const executable = (info.mode & 0o100) > 0
    const read = async (): Promise<Buffer> => Buffer.from(await readWhole(path, limits.unpacked))
    return { type: 'file', size: info.size, executable, read }
  }
}

/** What `npm pack` would take, if the folder is a code plugin with a package.json. */
async function packedTree(folder: string): Promise<Tree | undefined> {
  if (!existsSync(join(folder, 'package.json'))) return undefined
  // A bundle that cannot be read is copied whole, and is refused when it is inspected.
  if (await surveyBundle(folder).catch(() => true)) return undefined
  const disk = diskTree(folder)
  const { tree, add } = listedTree()
  for (const path of (await packlist(folder)).files) {
    const item = path.split('/').includes('node_modules') ? undefined : await disk(path)
    if (item) add(path, item)
  }
  return tree
}

/**
 * A package that is committed to a repository may link to what else is committed there. Files that
 * only lie about, such as `.env`, stay out of reach.
 */
async function repositoryAround(
  folder: string,
  job: Job,
): Promise<{ tree: Tree; top: string } | undefined> {
  const root = await realpath(await git(['rev-parse', '--show-toplevel'], folder, job))
  const top = slashed(relative(root, folder))
  const [committed, disk] = [await committedTree(root, job), diskTree(root)]
  if (!top || !(await committed(top))) return undefined
  const tree: Tree = async path => {
    if (`${path}/`.startsWith(`${top}/`)) return disk(path)
    const item = await committed(path)
    const now = item && (await disk(path))
    if (item?.type !== now?.type) return undefined
    return item?.type === 'folder' ? item : now
  }
  return { tree, top }
}
