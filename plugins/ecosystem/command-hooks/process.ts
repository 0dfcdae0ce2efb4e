import type { JsonObject, SessionContext } from 'taploop'
import { type Launch, runLaunch, Settings, Workspace, type WorkspaceService } from 'taploop/kit'
import { argsWithOwnFiles, lineWithOwnFiles } from 'taploop/kit/permissions'
import type { CommandProgram, Source } from './types.ts'

/** What a hook's process left. */
export interface Exit {
  readonly code: number | null
  readonly stdout: string
  readonly stderr: string
}

/** `cwd` is where it starts, if not in its project. With `isIsolated`, that is an agent's work tree. */
type Hook = CommandProgram &
  Pick<Source, 'variables'> & { readonly cwd?: string; readonly isIsolated?: boolean }

/** The folder that a hook runs in. */
export function folderOf(
  { variables }: Pick<Source, 'variables'>,
  workspace: WorkspaceService,
): string {
  return variables.CLAUDE_PROJECT_DIR ?? workspace.root
}

/** Runs a hook to its end. At its time limit, or with `signal`, stops it and throws. */
export async function runProcess(
  { use, optional }: SessionContext,
  hook: Hook,
  input: JsonObject,
  seconds: number,
  signal: AbortSignal,
): Promise<Exit> {
  signal.throwIfAborted()
  const workspace = use(Workspace)
  const launch = await launchOf(hook, input, workspace, optional(Settings)?.env)
  const exit = await runLaunch(workspace, launch, seconds * 1000, signal)
  if (!exit) throw new Error(`it took over ${seconds} s`)
  return { code: exit.code, stdout: exit.stdout.trim(), stderr: exit.stderr.trim() }
}

async function launchOf(
  hook: Hook,
  input: JsonObject,
  workspace: WorkspaceService,
  env: Launch['env'],
): Promise<Launch> {
  const cwd = folderOf(hook, workspace)
  const variables = new Map(Object.entries({ ...hook.variables, CLAUDE_PROJECT_DIR: cwd }))
  const filled = (text: string): string =>
    text.replace(/\$\{([\w.-]+)\}/g, (whole, name) => {
      const value = variables.get(name)
      // A value that a shell would read as code is left for that shell to take from its environment.
      return value !== undefined && (hook.args || /^[\w./:-]+$/.test(value)) ? value : whole
    })
  const words = (await wordsOf(hook, workspace, cwd)).map(filled)
  const exported = [...variables].filter(([name]) => /^\w+$/.test(name))
  return {
    program: 'bash',
    // Bash takes a socket on its input for a remote login, and would read ~/.bashrc.
    args: ['--norc', '-c', ...(hook.args ? ['exec -- "$@"', 'hook'] : []), ...words],
    cwd: hook.cwd ?? cwd,
    env: { ...workspace.env, ...env, ...Object.fromEntries(exported) },
    input: Buffer.from(`${JSON.stringify(input)}\n`),
  }
}

/** A hook that starts away from its own files, as a bundle's does, needs their whole paths. */
async function wordsOf(
  { command, args, isIsolated, cwd, variables: { CLAUDE_PLUGIN_ROOT } }: Hook,
  workspace: WorkspaceService,
  project: string,
): Promise<string[]> {
  const words = [command, ...(args ?? [])]
  if (!CLAUDE_PLUGIN_ROOT && !isIsolated) return words
  const own = { CLAUDE_PLUGIN_ROOT, CLAUDE_PROJECT_DIR: isIsolated ? project : undefined }
  const folders = { workspace, cwd: (isIsolated && cwd) || project, own }
  return args ? argsWithOwnFiles(words, folders) : [await lineWithOwnFiles(command, folders)]
}
