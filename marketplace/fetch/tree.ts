import { mkdirSync, writeFileSync } from 'node:fs'
import { mkdir, rm, writeFile } from 'node:fs/promises'
import { dirname, join, posix, win32 } from 'node:path'
import { TaploopError } from 'taploop'
import { runSyncYielding, smallBytes } from 'taploop/kit/workspace'
import { quoted, sizeCounter } from './limits.ts'

export type Item =
  | { readonly type: 'folder'; readonly names: Set<string> }
  | { readonly type: 'link'; readonly target: string }
  | {
      readonly type: 'file'
      readonly size: number
      readonly executable: boolean
      read(): Promise<Buffer>
    }

/**
 * The files of an archive, a commit or a folder, by path with forward slashes. The root is `''`.
 * Links are followed here and never by the system, so they mean the same everywhere.
 */
export type Tree = (path: string) => Promise<Item | undefined>

const maxLinks = 40

export const below = (folder: string, name: string): string => (folder ? `${folder}/${name}` : name)

export function unsafe(path: string, problem: string): TaploopError {
  return new TaploopError('unsafe_path', `The package is refused: ${quoted(path)} ${problem}.`)
}

/** A path in its plain form. Throws if it could leave its folder on any system. */
export function plainPath(path: string): string {
  const names = path.split('/').filter(name => name !== '' && name !== '.')
  if (win32.isAbsolute(path) || /^[a-z]:/i.test(names[0] ?? '') || names.includes('..'))
    throw unsafe(path, 'leads out of it')
  if (/[\\\0]/.test(path) || (process.platform === 'win32' && path.includes(':')))
    throw unsafe(path, 'is not a name that every system can store')
  return names.join('/')
}

/** A tree that is built from a flat list. `onFolder` hears of each folder that this makes. */
export function listedTree(onFolder: () => void = () => {}): {
  tree: Tree
  add(path: string, item: Item): void
} {
  const items = new Map<string, Item>([['', { type: 'folder', names: new Set() }]])
  function add(path: string, item: Item): void {
    const known = items.get(path)
    if (known && known.type !== item.type)
      throw unsafe(path, `is both a ${known.type} and a ${item.type}`)
    if (known?.type === 'folder') return
    if (item.type === 'folder') onFolder()
    const above = path.slice(0, Math.max(0, path.lastIndexOf('/')))
    add(above, { type: 'folder', names: new Set() })
    const folder = items.get(above)
    if (folder?.type === 'folder') folder.names.add(posix.basename(path))
    items.set(path, item)
  }
  return { tree: async path => items.get(path), add }
}

/** What a path names once every link on its way is followed, with its real path. */
export async function follow(
  tree: Tree,
  path: string,
  from = '',
): Promise<{ path: string; item: Exclude<Item, { type: 'link' }> } | undefined> {
  const leaves = (): Error => unsafe(below(from, path), 'is a link that leads out of it')
  const real = from ? from.split('/') : []
  const ahead = path.split('/')
  let links = 0
  /** What `real` names, if that has just been looked up. */
  let last: Item | undefined
  for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
    if (name === '' || name === '.') continue
    last = undefined
    if (name === '..') {
      if (real.pop() === undefined) throw leaves()
      continue
    }
    const item = await tree([...real, name].join('/'))
    if (!item) return undefined
    if (item.type !== 'link') {
      real.push(name)
      last = item
    } else if (/^([a-z]:|\/)|\\/i.test(item.target)) throw leaves()
    else if (++links > maxLinks) throw unsafe(below(from, path), 'is a link that leads to itself')
    else ahead.unshift(...item.target.split('/'))
  }
  const item = last ?? (await tree(real.join('/')))
  return item && item.type !== 'link' ? { path: real.join('/'), item } : undefined
}

/** Writes the folder `top` of a tree as plain files and folders: all of it, or nothing. */
export async function copyTree(
  tree: Tree,
  top: string,
  into: string,
  signal: AbortSignal,
): Promise<void> {
  const count = sizeCounter()
  const planned: { path: string; item: Item }[] = []
  async function plan(from: string, to: string, within: readonly string[]): Promise<void> {
    const folder = await tree(from)
    for (const name of folder?.type === 'folder' ? folder.names : []) {
      signal.throwIfAborted()
      // A repository's settings can name programs, which git would then run.
      if (name.toLowerCase() === '.git') continue
      const path = plainPath(below(to, name))
      const found = await follow(tree, name, from)
      if (!found) throw unsafe(path, 'is a link to something that is not in it')
      if (within.includes(found.path)) throw unsafe(path, 'is a link that leads to itself')
      const { item } = found
      count(path, item.type, item.type === 'file' ? item.size : 0)
      planned.push({ path, item })
      if (item.type === 'folder') await plan(found.path, path, [...within, found.path])
    }
  }
  await plan(top, '', [top])

  await mkdir(dirname(into), { recursive: true })
  await mkdir(into)
  try {
    for (const { path, item } of planned) {
      signal.throwIfAborted()
      await write(join(into, path), item).catch(error => {
        if (error.code === 'ENAMETOOLONG') throw unsafe(path, 'is too long a name')
        throw error.code === 'EEXIST' ? unsafe(path, 'differs from another name by case') : error
      })
    }
  } catch (error) {
    await rm(into, { recursive: true, force: true })
    throw error
  }
}

async function write(path: string, item: Item): Promise<void> {
  if (item.type !== 'file') return runSyncYielding(() => void mkdirSync(path))
  const bytes = await item.read()
  const options = { flag: 'wx', mode: item.executable ? 0o755 : 0o644 }
  if (bytes.length > smallBytes) await writeFile(path, bytes, options)
  else await runSyncYielding(() => writeFileSync(path, bytes, options))
}
