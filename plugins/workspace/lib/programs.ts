import { accessSync, constants, statSync } from 'node:fs'
import { delimiter, join, sep } from 'node:path'
import { TaploopError } from 'taploop'
import type { Launch } from 'taploop/kit'
import type { Environment } from './environment.ts'
import { access, shortCall, stat } from './fs.ts'

/** For bash, as sh knows no descriptor above 9. Node hands on some that it has inherited itself. */
export const closeInherited = `
for __taploop in /dev/fd/*; do
  case \${__taploop##*/} in [012] | *[!0-9]*) ;; *) eval "exec \${__taploop##*/}>&-" ;; esac
done
`

type Command = { readonly file: string; readonly args: readonly string[] }

interface Where {
  readonly env: Environment
  readonly root: string
  readonly bash?: string
  readonly ripgrep?: string
}

/** The file and arguments that start a launch's program from this process. */
export async function commandFor(launch: Launch, where: Where): Promise<Command> {
  const { file, args } = await programFor(launch, where)
  if (launch.program !== 'bash' || process.platform === 'win32') return { file, args }
  // With -p, this first bash reads no BASH_ENV and takes in no functions.
  return {
    file,
    args: ['--norc', '-p', '-c', `${closeInherited}exec "$@"`, 'taploop', file, ...args],
  }
}

/** The same where inherited descriptors are closed already, as by `joining`. */
export async function programFor({ program, args }: Launch, where: Where): Promise<Command> {
  if (program === 'ripgrep') return { file: await findRipgrep(where.ripgrep), args }
  // A bash whose input is a socket, as Node's pipes are, takes itself for remote and reads .bashrc.
  return { file: await findBash(where.env, where.root, where.bash), args: ['--norc', ...args] }
}

/** The path of bash: `chosen` if there is one, else the first that is not the project's own. */
async function findBash(env: Environment, root: string, chosen?: string): Promise<string> {
  for (const file of chosen ? [chosen] : placesOfBash(env, root))
    if (await isProgram(file)) return file
  const problem = chosen ? `${chosen} is not a program` : 'Cannot find bash'
  throw new TaploopError(
    'program_not_found',
    `${problem}. Install bash (on Windows, Git for Windows), or give its path in the "bash" option of workspace().`,
  )
}

function placesOfBash(env: Environment, root: string): string[] {
  const folders = (env.PATH?.split(delimiter) ?? []).filter(
    folder => !join(folder, sep).startsWith(root + sep),
  )
  if (process.platform !== 'win32')
    return [...folders, '/bin', '/usr/bin'].map(folder => join(folder, 'bash'))
  // Only inside an installation of Git: the bash.exe that is on the PATH starts WSL.
  const installations = [
    ...folders.flatMap(folder => /^(.*)\\(cmd|(mingw64|usr)\\bin)\\?$/i.exec(folder)?.[1] ?? []),
    join(env.PROGRAMFILES ?? 'C:\\Program Files', 'Git'),
    ...(env.LOCALAPPDATA ? [join(env.LOCALAPPDATA, 'Programs', 'Git')] : []),
  ]
  return installations.map(folder => join(folder, 'bin', 'bash.exe'))
}

/** Whether this is a file that may be run. */
export function isProgram(file: string): Promise<boolean> {
  const inline = (): boolean => {
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return false
    accessSync(file, constants.X_OK)
    return true
  }
  const remote = async (): Promise<boolean> =>
    access(file, constants.X_OK).then(async () => (await stat(file)).isFile())
  return shortCall(file, inline, remote).catch(() => false)
}

/** The path of ripgrep: `chosen` if there is one, else the one that is installed with Taploop. */
export async function findRipgrep(chosen?: string): Promise<string> {
  const refuse = (problem: string, cause?: unknown): never => {
    const message = `${problem}. Give the path of rg in the "ripgrep" option of workspace() or sandbox().`
    throw new TaploopError('program_not_found', message, { cause })
  }
  if (chosen) return (await isProgram(chosen)) ? chosen : refuse(`${chosen} is not a program`)
  return import('@vscode/ripgrep').then(
    ({ rgPath }) => rgPath,
    cause =>
      refuse(
        'Cannot find ripgrep, which a bundle or an install without optional packages lacks',
        cause,
      ),
  )
}
