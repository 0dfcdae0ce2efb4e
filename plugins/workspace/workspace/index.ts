import { configurable, Residency, Workspace, type WorkspaceService } from 'taploop/kit'
import {
  checkAbsolute,
  childEnvironment,
  commandFor,
  type Environment,
  localFiles,
  Processes,
  removeTempFilesOnResume,
  rootOf,
  type WorkspaceOptions,
  workspaceProperties,
} from 'taploop/kit/workspace'

export type { WorkspaceOptions }

/** Gives each session the files and processes of this machine, starting from its `cwd`. */
export const workspace = configurable<WorkspaceOptions, Environment>({
  name: 'workspace',
  properties: workspaceProperties,
  create: ({ env: given, bash }) => ({
    provides: [Workspace],
    uses: [Residency],
    check: () => checkAbsolute('workspace', { bash }),
    setup: () => childEnvironment(given),
    async apply({ hooks, optional, provide, session }, env) {
      const root = await rootOf(session.cwd)
      const files = localFiles(root, env)
      const { resolve } = files
      const processes = new Processes()

      const service: WorkspaceService = {
        ...files,
        async spawn(launch) {
          const command = await commandFor(launch, { env, root, bash })
          const cwd = resolve(launch.cwd)
          return processes.start({ ...command, cwd, env: launch.env ?? env, input: launch.input })
        },
      }
      provide(Workspace, Object.defineProperty(service, 'local', { value: true }))

      removeTempFilesOnResume(hooks, files)
      optional(Residency)?.keepWhile(() => processes.isRunning())
      hooks.close.tap('stop-processes', () => processes.close())
    },
  }),
})
