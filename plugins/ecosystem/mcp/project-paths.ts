import { basename } from 'node:path'

const serverWord = /(^|[\W_])(mcp|server)[_-]|[_-](mcp|server)($|[\W_])/i
const folderOption = /^--(repo|repository|root|path|dir|directory|workspace)$/
/** After these, a name is that of a library, and the launcher's own arguments go on. */
const libraryOption = /^(-[prw]|--(with|from|package|require|import|spec))$/
const path = /^([./~]|[a-z]:[\\/])/i

/**
 * The arguments of a server that starts outside the project, with the project's path for a `.`
 * that the server itself is given. After `node`, `npx tsx` or `uvx --from`, it would be code to run.
 */
export function argsWithProject(command: string, args: readonly string[], root: string): string[] {
  let followsServer = serverWord.test(basename(command))
  return args.map((arg, at) => {
    if (followsServer && /^\.\/?$/.test(arg)) return root
    const namesServer =
      !arg.startsWith('-') && serverWord.test(arg) && !libraryOption.test(args[at - 1] ?? '')
    followsServer = namesServer || (followsServer && (path.test(arg) || folderOption.test(arg)))
    return arg
  })
}
