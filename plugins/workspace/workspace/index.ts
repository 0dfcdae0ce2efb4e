import { TaploopError } from 'taploop'
import {
  addressOf,
  configurable,
  type Launch,
  type OpenBackend,
  Residency,
  Workspace,
  WorkspaceSchemes,
  type WorkspaceService,
} from 'taploop/kit'
import {
  checkAbsolute,
  childEnvironment,
  commandFor,
  type Environment,
  Launcher,
  localFiles,
  Processes,
  programFor,
  provideBackend,
  removeTempFilesOnResume,
  rootOf,
  type WorkspaceOptions,
  workspaceProperties,
} from 'taploop/kit/workspace'

export type { WorkspaceOptions }

interface Shared {
  readonly env: Environment
  /** The last for a scheme counts. */
  readonly schemes: Set<{ readonly scheme: string; readonly open: OpenBackend }>
}

/** Gives each session the files and processes of its `cwd`: on this machine, or at an address. */
export const workspace = configurable<WorkspaceOptions, Shared>({
  name: 'workspace',
  properties: workspaceProperties,
  create: ({ env: given, bash, ripgrep }) => ({
    provides: [Workspace, WorkspaceSchemes],
    uses: [Residency],
    check: () => checkAbsolute('workspace', { bash, ripgrep }),
    setup({ provide }) {
      const schemes: Shared['schemes'] = new Set()
      provide(WorkspaceSchemes, {
        register(scheme, open) {
          const entry = { scheme: scheme.toLowerCase(), open }
          schemes.add(entry)
          return () => void schemes.delete(entry)
        },
      })
      return { env: childEnvironment(given), schemes }
    },
    async apply(context, { env, schemes }) {
      const { agent, hooks, optional, provide, session } = context
      const scheme = addressOf(session.cwd)?.scheme
      if (scheme) return provideBackend(context, openerOf(scheme, schemes), scheme, env)

      const root = await rootOf(session.cwd)
      const files = localFiles(root, env)
      const { resolve } = files
      const processes = new Processes()
      let launcher: Launcher | undefined

      const service: WorkspaceService = {
        ...files,
        async spawn(launch) {
          const where = { env, root, bash, ripgrep }
          const placed = { ...launch, cwd: resolve(launch.cwd), env: launch.env ?? env }
          // Ripgrep runs without a bash too.
          const shell =
            fitsLauncher(launch) &&
            (await programFor({ ...launch, program: 'bash' }, where).catch(() => undefined))
          if (!shell) return processes.start({ ...placed, ...(await commandFor(launch, where)) })
          launcher ??= new Launcher(processes, agent)
          return launcher.start({ ...placed, ...(await programFor(launch, where)) }, shell.file)
        },
      }
      provide(Workspace, Object.defineProperty(service, 'local', { value: true }))

      removeTempFilesOnResume(hooks, files)
      optional(Residency)?.keepWhile(() => processes.isRunning())
      // After the default stage, so that other plugins can still run a program as they close.
      hooks.close.tap({ name: 'stop-processes', stage: 'provide' }, () => processes.close())
    },
  }),
})

const fitsLauncher = ({ leavesNothing, input, keepsInput }: Launch): boolean =>
  leavesNothing === true && !input && !keepsInput && process.platform !== 'win32'

function openerOf(scheme: string, schemes: Shared['schemes']): OpenBackend {
  const found = [...schemes].findLast(each => each.scheme === scheme)
  if (found) return found.open
  const advice = scheme === 'ssh' ? 'Run: taploop install ssh-workspace' : 'Install one that does.'
  throw new TaploopError('invalid_cwd', `No plugin opens a folder at ${scheme}://. ${advice}`)
}
