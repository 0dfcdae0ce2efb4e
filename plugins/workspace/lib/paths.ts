import { lstatSync, readlinkSync, realpathSync } from 'node:fs'
import { basename, dirname, isAbsolute, join, parse, relative, resolve, sep } from 'node:path'
import { TaploopError } from 'taploop'
import { fileError, ifMissing, unlessMissing } from './errors.ts'
import { readlink, realpath, shortCall } from './fs.ts'

const windows = process.platform === 'win32'
const separator = windows ? /[\\/]/ : '/'
const maxLinks = 40

/**
 * Makes a path absolute. After a link, `..` leads to the parent of the link's target, so it is
 * folded away only where no link can precede it: at or above `root`, which is a real path.
 */
export function absolutePath(path: string, from: string, root: string, home?: string): string {
  if (path.includes('\0'))
    throw new TaploopError('invalid_path', 'A path cannot hold a NUL character.')
  const expanded = expandHome(path, home)
  // Windows itself folds `..` before it follows any link.
  if (windows) return resolve(from, expanded)
  const whole = isAbsolute(expanded) ? expanded : `${from}/${expanded}`
  if (isPlain(whole)) return whole
  let result = '/'
  for (const name of whole.split('/')) {
    if (name === '' || name === '.') continue
    const real = result === '/' || `${root}/`.startsWith(`${result}/`)
    result = real ? join(result, name) : `${result}/${name}`
  }
  return result
}

/** An absolute POSIX path with no name that is empty, `.` or `..`. */
function isPlain(path: string): boolean {
  return !windows && path.startsWith('/') && !/\/\.{0,2}(\/|$)/.test(path)
}

function expandHome(path: string, home: string | undefined): string {
  if (!path.startsWith('~') || path.split(separator, 1)[0] !== '~') return path
  if (home && isAbsolute(home)) return home + path.slice(1)
  throw new TaploopError(
    'no_home',
    `Cannot expand "~" in ${path}: the workspace's environment has no HOME. Use an absolute path.`,
  )
}

/** Where the system would end up, or would create the file. */
export async function realPath(path: string): Promise<string> {
  try {
    const found = await resolveWith(isPlain(path) ? resolvePlain : existing, path)
    return found ?? (await walk(windows ? resolve(path) : path))
  } catch (error) {
    throw fileError('resolve', path, error)
  }
}

async function walk(path: string): Promise<string> {
  let current = parse(path).root
  const names = namesOf(path)
  let links = 0
  for (let name = names.shift(); name !== undefined; name = names.shift()) {
    const next = name === '..' ? dirname(current) : join(current, name)
    const found = await resolveWith(existing, next)
    const dangling = found ? undefined : await targetOf(next)
    if (dangling === undefined) {
      current = found ?? next
      continue
    }
    if (++links > maxLinks) throw Object.assign(new Error('Too many links'), { code: 'ELOOP' })
    if (dangling.includes('\uFFFD')) throw new Error('it leads through a name that is not UTF-8')
    current = parse(dangling).root || current
    names.unshift(...namesOf(dangling))
  }
  return current
}

function resolveWith(inline: typeof existing, path: string): Promise<string | undefined> {
  return shortCall(
    path,
    () => inline(path),
    () => realpath(path).catch(ifMissing),
  )
}

function targetOf(link: string): Promise<string | undefined> {
  return shortCall(
    link,
    () => readlinkSync(link),
    () => readlink(link),
  ).catch(ifMissing)
}

function existing(path: string): string | undefined {
  return unlessMissing(() => realpathSync.native(path))
}

/** The real path of the nearest thing that is there, and the names after it. Not if it dangles. */
function resolvePlain(path: string): string | undefined {
  // Asking first spares an exception, which costs more than the calls.
  if (unlessMissing(() => lstatSync(path, { throwIfNoEntry: false }))) return existing(path)
  const folder = resolvePlain(dirname(path))
  return folder && join(folder, basename(path))
}

function namesOf(path: string): string[] {
  const names = path.slice(parse(path).root.length).split(separator)
  return names.filter(name => name !== '' && name !== '.')
}

/** Whether `path` is `folder` or lies in it. Follows no links. */
export function liesIn(folder: string, path: string): boolean {
  const way = relative(folder, path)
  return way.split(sep, 1)[0] !== '..' && !isAbsolute(way)
}
