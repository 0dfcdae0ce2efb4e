import { text } from 'node:stream/consumers'
import { TaploopError } from 'taploop'
import type { WorkspaceService } from 'taploop/kit'
import {
  childEnvironment,
  findSystem,
  localFiles,
  namespaceAdvice,
  programFor,
  realPath,
  type System,
  unavailable,
} from 'taploop/kit/workspace'
import { confinedFiles } from './files.ts'
import { Instance } from './instance.ts'
import { layoutOf } from './layout.ts'
import type { SandboxOptions } from './options.ts'
import { outsideFiles } from './outside.ts'
import { Watchdog } from './watchdog.ts'

/** What the sandboxes of an engine have in common. */
export interface Shared {
  readonly system: System
  readonly watchdog?: Watchdog
}

/** Starts a sandbox around `folder`, and gives the workspace that leads into it. */
export async function confine(
  { system, watchdog }: Shared,
  options: SandboxOptions,
  folder?: string,
): Promise<{
  readonly workspace: WorkspaceService
  readonly instance: Instance
  removeTempFiles(folder: string, staleMs: number): Promise<void>
}> {
  const { network = false, ceiling = '/' } = options
  const root = folder ?? '/tmp'
  const layout = await layoutOf(system, options, folder)
  const env = childEnvironment({ ...options.env, HOME: layout.userHome, TMPDIR: '/tmp' })
  const outside = outsideFiles(root, await realPath(ceiling))
  const mounts = async () => (await layoutOf(system, options, folder)).mounts
  const instance = new Instance({ system, network, mounts, watchdog })
  await instance.namespaces(layout.mounts)
  const { resolve } = localFiles(root, env)
  const { removeTempFiles, ...files } = confinedFiles(instance, layout, resolve)
  // The `PATH` of commands may name a bash that they cannot see.
  const where = { root, env: {}, bash: system.bash, ripgrep: system.ripgrep }

  const workspace: WorkspaceService = {
    root,
    env,
    sandboxed: true,
    outside,
    resolve,
    ...files,
    async spawn(launch) {
      const { file, args } = await programFor(launch, where)
      const cwd = resolve(launch.cwd)
      if ((await files.stat(cwd))?.type !== 'folder')
        throw new TaploopError('not_a_folder', `Cannot start ${file} in ${cwd}: no such folder.`)
      return instance.spawn({ ...launch, file, args, cwd, env: launch.env ?? env })
    },
  }
  return { workspace, instance, removeTempFiles }
}

/** Finds what a sandbox needs, and proves by running a command in one that it is enough. */
export async function checkConfinement(options: SandboxOptions): Promise<Shared> {
  const { limits } = options
  const shared = { system: await findSystem(options), watchdog: limits && new Watchdog(limits) }
  const { workspace, instance } = await confine(shared, options)
  try {
    const trial = await workspace.spawn({ program: 'bash', args: ['-c', ':'], cwd: '/' })
    const [{ code }, complaint] = await Promise.all([trial.exited, text(trial.stderr)])
    if (code !== 0)
      throw unavailable(complaint.trim() || `a trial ended with ${code}`, namespaceAdvice)
    return shared
  } finally {
    await instance.close()
  }
}
