import { sep } from 'node:path'

/** The rest of a normalised absolute path below a folder: `''` for the folder itself. */
export function below(folder: string, path: string): string | undefined {
  if (path === folder) return ''
  const start = folder.endsWith(sep) ? folder : folder + sep
  return path.startsWith(start) ? path.slice(start.length) : undefined
}

/** One spelling for all that some file system takes for the same name. For refusing only. */
export function folded(path: string): string {
  const name = path.normalize('NFC').toLowerCase()
  // Windows ignores dots and spaces at the end of a name, and `::$DATA`.
  return sep === '/' ? name : name.replace(/(?<=[^. \\])[. ]*(::\$data)?(?=\\|$)/g, '')
}

/** A path with `/` between its names. */
export function slashed(path: string): string {
  return sep === '/' ? path : path.replaceAll(sep, '/')
}

/** Turns Git Bash's `/c/Users` into `C:/Users` on Windows. */
export function native(path: string): string {
  if (sep === '/') return path
  return path.replace(/^\/([a-z])(\/|$)/i, (_, drive: string) => `${drive.toUpperCase()}:/`)
}

/** A gitignore pattern that matches only these characters. */
export function literalPattern(path: string): string {
  return path.replace(/[\\*?[\]]| $/g, '\\$&')
}

/** The allow rules that name a path and where it leads, and nothing else. */
export function rulesNaming(
  tool: 'Read' | 'Edit',
  { path, realPath }: { readonly path: string; readonly realPath: string },
  root: string | undefined,
): string[] {
  return [...new Set([path, realPath])].map(each => {
    const inside = root === undefined ? undefined : below(root, each)
    const absolute = slashed(each).replace(/^([a-z]):/i, '/$1')
    return `${tool}(${literalPattern(inside === undefined ? `/${absolute}` : `./${slashed(inside)}`)})`
  })
}
