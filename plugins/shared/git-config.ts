import { join, resolve } from 'node:path'
import { TaploopError } from 'taploop'
import type { WorkspaceService } from '../contracts/workspace.ts'
import { holdsPassword } from './permissions/secrets.ts'
import { probe } from './probe.ts'
import { repositoryRoot } from './repository.ts'

/** The repository that git finds from a folder. */
export interface Repository {
  /** The top of its work tree. Absent if there is none. */
  readonly top?: string
  /** It brings no program for `status` or `diff` to run. */
  readonly inert: boolean
  /** Its configuration file, if any of git's settings holds a password. */
  readonly secretConfig?: string
}

/** None of these reads the index or an object, so none runs a hook or a configured program. */
const survey = String.raw`git rev-parse --git-dir >/dev/null 2>&1 || exit 0
git rev-parse --show-toplevel --git-path config --git-path hooks/post-index-change &&
printf '\0' && git config -z --list --show-scope`

const programKey = /^include|\.(fsmonitor|external|textconv|command|clean|smudge|process|program)$/
const harmlessValue = /^(git-lfs (clean|smudge|filter-process)[\w %-]*|false)$/
/** These name a program for fetching, which any command may do in a partial clone. */
const transportKey = /\.(sshcommand|uploadpack|gitproxy|askpass|helper|vcs)$|^(protocol|url)\./
const partialKey = /\.(promisor|partialclone(filter)?)$/

/** A folder that was unpacked or written, and not cloned, brings its own hooks and settings. */
export async function repositoryAt(
  cwd: string,
  workspace: WorkspaceService,
  signal: AbortSignal,
): Promise<Repository> {
  await refusePipes(cwd, workspace)
  const launch = { program: 'bash', args: ['-c', survey], cwd } as const
  const output = await probe(workspace, launch, signal).catch(() => undefined)
  if (output === '') return { inert: true }
  const [paths = '', ...fields] = output?.split('\0') ?? []
  const [top, config, hook, ...more] = paths.split('\n', 5).map(path => resolve(cwd, path))
  // It is bare or broken, or a path holds a line feed.
  if (!top || !config || !hook || more.length !== 1) return { inert: false }

  const own = fields
    .filter((_, at) => at % 2 === 1 && !/^(system|global|command)$/.test(fields[at - 1] ?? ''))
    .map(setting => /^([^\n]*)\n?(.*)$/s.exec(setting) ?? [])
  const partial = own.some(([, key = '']) => partialKey.test(key))
  const runs = own.some(
    ([, key = '', value = '']) =>
      (programKey.test(key) && !harmlessValue.test(value)) ||
      (partial && (transportKey.test(key) || value.includes('::'))),
  )
  const inert = !runs && !(await workspace.stat(hook).catch(() => true))
  return { top, inert, ...(fields.some(holdsPassword) && { secretConfig: config }) }
}

/** Git would wait for ever on a pipe among the files that it opens first. */
async function refusePipes(cwd: string, workspace: WorkspaceService): Promise<void> {
  const top = await repositoryRoot({ root: cwd, stat: path => workspace.stat(path) })
  if (top === undefined) return
  for (const name of ['HEAD', 'config', 'index', 'packed-refs', 'commondir', 'info/exclude']) {
    const path = join(top, '.git', name)
    if ((await workspace.stat(path).catch(() => undefined))?.type !== 'other') continue
    const message = `Git cannot run here: ${path} is a pipe, socket or device, not a file.`
    throw new TaploopError('not_a_file', message)
  }
}
