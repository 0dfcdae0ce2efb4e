import { text } from 'node:stream/consumers'
import { messageOf, TaploopError } from 'taploop'
import type { Launch, PermissionsService, WorkspaceService } from 'taploop/kit'
import {
  addSystem,
  findSystem,
  joining,
  liesIn,
  Mounts,
  type Namespaces,
  namespaceAdvice,
  Processes,
  type Program,
  programFor,
  realPath,
  type System,
  startNamespaces,
  systemOverlap,
  unavailable,
  userHomeOf,
} from 'taploop/kit/workspace'
import { realPathOf } from './git.ts'
import type { Gate } from './hosts.ts'
import type { ConfinementOptions } from './options.ts'

/** A command's own bubblewrap: the session's view, with no capability and no way to gain one. */
const nested = [
  ...['--unshare-user', '--disable-userns', '--cap-drop', 'ALL'],
  ...['--dev-bind', '/', '/', '--remount-ro', '/proc'],
]

/** The program that runs a launch in a sandbox, under these masks. */
export async function confinedProgram(
  launch: Launch,
  masks: readonly string[],
  { system, namespaces }: { readonly system: System; readonly namespaces: Namespaces },
): Promise<Program> {
  // The `PATH` of commands may name a bash that they cannot see, or have written.
  const command = await programFor(launch, { root: '/', env: {} })
  const to = { nsenter: system.nsenter, pid: namespaces.entrance().pid, network: false }
  return joining({ env: {}, ...launch, ...command }, to, [system.bwrap, ...nested, ...masks])
}

/** Any failure to start a sandbox, as the error that the contract names. */
export function asUnavailable(error: unknown): TaploopError {
  if (error instanceof TaploopError && error.code === 'sandbox_unavailable') return error
  return unavailable(messageOf(error).replace(/\.$/, ''), namespaceAdvice)
}

/** Finds what a sandbox needs, and proves by running a command in one that it is enough. */
export async function checkSystem(options: ConfinementOptions): Promise<System> {
  const system = await findSystem(options)
  const missing = options.readable?.find(path => !realPathOf(path))
  if (missing) throw unavailable(`${missing} does not exist`, 'Correct the option "readable".')
  const mounts = new Mounts()
  await addSystem(mounts, [system.bwrap])
  mounts.add({ type: 'private', path: '/tmp' })
  const processes = new Processes()
  let namespaces: Namespaces | undefined
  try {
    namespaces = await startNamespaces(system, mounts.all(), { network: false, nested: true })
    const launch = { program: 'bash', args: ['-c', ':'], cwd: '/' } as const
    const trial = await processes.start(await confinedProgram(launch, [], { system, namespaces }))
    const [{ code }, complaint] = await Promise.all([trial.exited, text(trial.stderr)])
    if (code !== 0) throw new Error(complaint.trim() || `a trial ended with ${code}`)
    return system
  } catch (error) {
    throw asUnavailable(error)
  } finally {
    await processes.close()
    await namespaces?.end()
  }
}

/** The folder that commands must not change, and that this one holds or lies in. */
export function overlapOf(folder: string, userHome: string): string | undefined {
  return systemOverlap(folder) ?? [userHome, '/tmp'].find(each => liesIn(folder, each))
}

/** Refuses a session whose commands cannot be confined, on a system where others can. */
export async function checkSession(
  { home }: ConfinementOptions,
  workspace: WorkspaceService | undefined,
  gate: PermissionsService | undefined,
): Promise<{ readonly workspace: WorkspaceService; readonly gate: Gate }> {
  if (!workspace?.local)
    throw unavailable(
      "this session's commands do not run directly on this machine",
      'Use another mode.',
    )
  if (!gate?.boundary || !gate.request)
    throw unavailable('the gate cannot tell what is secret or denied', 'Add permissions().')
  const { root, env } = workspace
  const isState = home !== undefined && root === (await realPath(home))
  const shared = isState ? home : overlapOf(root, await userHomeOf(env.HOME))
  if (shared)
    throw unavailable(
      `the workspace ${root} overlaps ${shared}, which commands must not change`,
      "Start in a project's own folder.",
    )
  return { workspace, gate: gate as Gate }
}
