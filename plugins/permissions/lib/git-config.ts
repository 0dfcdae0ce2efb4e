import { join, resolve } from 'node:path'
import { TaploopError } from 'taploop'
import type { WorkspaceService } from 'taploop/kit'
import { probe, repositoryRoot } from 'taploop/kit/workspace'
import { gitStamp } from './git-stamp.ts'
import { holdsPassword } from './secrets.ts'

/** The repository that git finds from a folder. */
export interface Repository {
  /** The top of its work tree. Absent if there is none. */
  readonly top?: string
  /** Neither it nor a submodule brings a program for `status` or `diff` to run. */
  readonly inert: boolean
  /** Its configuration file, if any of git's settings holds a password. */
  readonly secretConfig?: string
}

/** None of these reads the index or an object, so none runs a hook or a configured program. */
const survey = String.raw`git rev-parse --show-toplevel --git-path config --git-path hooks/post-index-change ||
{ ! git rev-parse --git-dir >/dev/null; exit; }
printf '\0' && exec git config -z --list --show-scope --show-origin`

/** Git with no hook, file monitor or fetch, whatever the repository says. */
export const guardedGit =
  'GIT_OPTIONAL_LOCKS=0 GIT_ALLOW_PROTOCOL=none git -c core.hooksPath=/dev/null -c core.fsmonitor='

const listSubmodules = `set -o pipefail
${guardedGit} -c core.quotePath=false ls-files --stage --full-name -- :/ |
{ LC_ALL=C grep -a ^160000 || [ $? = 1 ]; }`
const maxRepositories = 200

const programKey = /^include|\.(fsmonitor|external|textconv|command|clean|smudge|process|program)$/
const harmlessValue = /^(git-lfs (clean|smudge|filter-process)[\w %-]*|false)$/
/** These name a program for fetching, which any command may do in a partial clone. */
const transportKey = /\.(sshcommand|uploadpack|gitproxy|askpass|helper|vcs)$|^(protocol|url)\./
const partialKey = /\.(promisor|partialclone(filter)?)$/
/** A sparse index leaves its submodules to objects, which can be replaced. */
const readsMore = /^(include|index\.sparse|core\.sparsecheckout)/i

/** What `withRepository` has been told, by the signal of the turn that it is in. */
const surveyed = new WeakMap<
  AbortSignal,
  { readonly cwd: string; readonly repository: Repository }
>()

/** Spares the gate a second survey, while it judges the command for which this one was just made. */
export async function withRepository<Value>(
  signal: AbortSignal,
  cwd: string,
  repository: Repository,
  judge: () => Promise<Value>,
): Promise<Value> {
  surveyed.set(signal, { cwd, repository })
  try {
    return await judge()
  } finally {
    surveyed.delete(signal)
  }
}

/** The last inert repository without submodules in each workspace. Asking git takes four programs. */
const lastPlain = new WeakMap<
  WorkspaceService,
  { readonly stamp: string; readonly hook: string; readonly repository: Repository }
>()

/** A folder that was unpacked or written, and not cloned, brings its own hooks and settings. */
export async function repositoryAt(
  cwd: string,
  workspace: WorkspaceService,
  signal: AbortSignal,
): Promise<Repository> {
  const known = surveyed.get(signal)
  if (known?.cwd === cwd) return known.repository
  const run: Run = (script, folder) =>
    probe(workspace, { program: 'bash', args: ['-c', script], cwd: folder }, signal).catch(
      () => undefined,
    )
  const found = await topOf(cwd, workspace)
  const stamp = found && (await gitStamp(cwd, found, workspace).catch(() => undefined))
  const last = lastPlain.get(workspace)
  if (stamp && last?.stamp === stamp.text && !(await isThere(last.hook, workspace)))
    return last.repository

  const { hook, origins, ...repository } = await ownRepository(cwd, workspace, run)
  const unsafe = { ...repository, inert: false }
  let hasSubmodules = false

  // Git enters each submodule, and obeys the configuration that it finds there.
  const folders = new Set([cwd])
  for (const folder of folders) {
    if (folder !== cwd) await topOf(folder, workspace)
    const { top, inert } = folder === cwd ? repository : await ownRepository(folder, workspace, run)
    if (!inert || folders.size > maxRepositories) return unsafe
    if (top === undefined) continue
    const listed = await run(listSubmodules, folder)
    // A name that git quotes, or that is not UTF-8, cannot be followed.
    if (listed === undefined || /["\ufffd]/.test(listed)) return unsafe
    hasSubmodules ||= listed !== ''
    for (const [, name = ''] of listed.matchAll(/\t([^\n]*)/g))
      if (await isThere(join(top, name, '.git'), workspace)) folders.add(join(top, name))
  }
  const isCovered = stamp && origins?.every(file => stamp.outside.includes(file))
  if (isCovered && hook && repository.top === found && !hasSubmodules)
    lastPlain.set(workspace, { stamp: stamp.text, hook, repository })
  return repository
}

function isThere(path: string, workspace: WorkspaceService): Promise<boolean> {
  return workspace.stat(path).then(Boolean, () => true)
}

interface Surveyed extends Repository {
  /** Where the one hook that `status` and `diff` run would be. */
  readonly hook?: string
  /** The files outside it that settings come from. Absent if other files have a say too. */
  readonly origins?: readonly string[]
}

/** Gives a script's output in a folder, or `undefined` if it fails. */
type Run = (script: string, folder: string) => Promise<string | undefined>

async function ownRepository(
  cwd: string,
  workspace: WorkspaceService,
  run: Run,
): Promise<Surveyed> {
  const output = await run(survey, cwd)
  if (output === '') return { inert: true }
  const [paths = '', ...fields] = output?.split('\0') ?? []
  const [top, config, hook, ...more] = paths.split('\n', 5).map(path => resolve(cwd, path))
  // It is bare or broken, or a path holds a line feed.
  if (!top || !config || !hook || more.length !== 1) return { inert: false }

  const settings = fields.flatMap((text, at) => {
    const isOwn = !/^(system|global|command)$/.test(fields[at - 2] ?? '')
    return at % 3 === 2 ? { text, isOwn, origin: fields[at - 1] ?? '' } : []
  })
  const own = settings
    .filter(({ isOwn }) => isOwn)
    .map(({ text }) => /^([^\n]*)\n?(.*)$/s.exec(text) ?? [])
  const partial = own.some(([, key = '']) => partialKey.test(key))
  const runs = own.some(
    ([, key = '', value = '']) =>
      (programKey.test(key) && !harmlessValue.test(value)) ||
      (partial && (transportKey.test(key) || value.includes('::'))),
  )
  const inert = !runs && !(await isThere(hook, workspace))
  const origins = settings.some(({ text }) => readsMore.test(text))
    ? undefined
    : settings.flatMap(({ isOwn, origin }) => (isOwn ? [] : origin.replace(/^file:/, '')))
  const isSecret = settings.some(({ text }) => holdsPassword(text))
  return { top, inert, hook, origins, ...(isSecret && { secretConfig: config }) }
}

/** The nearest folder with a `.git`. Throws for a pipe there, on which git would wait for ever. */
async function topOf(cwd: string, workspace: WorkspaceService): Promise<string | undefined> {
  const top = await repositoryRoot({ root: cwd, stat: path => workspace.stat(path) })
  if (top === undefined) return undefined
  for (const name of ['HEAD', 'config', 'index', 'packed-refs', 'commondir', 'info/exclude']) {
    const path = join(top, '.git', name)
    if ((await workspace.stat(path).catch(() => undefined))?.type !== 'other') continue
    const message = `Git cannot run here: ${path} is a pipe, socket or device, not a file.`
    throw new TaploopError('not_a_file', message)
  }
  return top
}
