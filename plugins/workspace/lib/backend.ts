import { randomUUID } from 'node:crypto'
import { posix } from 'node:path'
import { type Plugin, type SessionContext, TaploopError } from 'taploop'
import {
  addressOf,
  type OpenBackend,
  Residency,
  Workspace,
  type WorkspaceBackend,
  WorkspaceSchemes,
  type WorkspaceService,
} from 'taploop/kit'
import { BackendCommands, surveySystem } from './backend-commands.ts'
import { backendFiles } from './backend-files.ts'
import { childEnvironment, type Environment } from './environment.ts'
import { noCommands } from './errors.ts'
import { withScratch } from './scratch.ts'

/** What `workspacePlugin` takes. */
export interface WorkspaceDefinition extends Pick<Plugin, 'name' | 'replaces'> {
  /**
   * With a scheme such as `ssh`, it serves the sessions whose `cwd` starts with `ssh://`, beside the
   * plugin `workspace`. Without one it serves all, so give it `replaces: 'workspace'`.
   */
  readonly scheme?: string
  readonly open: OpenBackend
}

/** The plugin that gives sessions a workspace on a `WorkspaceBackend`. */
export function workspacePlugin({ scheme, open, ...named }: WorkspaceDefinition): Plugin {
  if (scheme === undefined)
    return {
      ...named,
      provides: [Workspace],
      uses: [Residency],
      apply: context => provideBackend(context, open, named.name, childEnvironment()),
    }
  return {
    ...named,
    uses: [WorkspaceSchemes],
    setup({ optional, onClose }) {
      const unregister = optional(WorkspaceSchemes)?.register(scheme, open)
      if (unregister) onClose(unregister)
    },
  }
}

/** Opens a session's backend, and provides its `Workspace`. The plugin must use `Residency`. */
export async function provideBackend(
  { hooks, optional, provide, session: { id, cwd } }: SessionContext,
  open: OpenBackend,
  scheme: string,
  hostEnv: Environment,
): Promise<void> {
  const backend = await open({ id, cwd, hostEnv })
  let commands: BackendCommands | undefined
  hooks.close.tap({ name: 'close-backend', stage: 'provide' }, async () => {
    try {
      await commands?.close()
    } finally {
      await backend.close?.()
    }
  })

  if (backend.run && !backend.realPath)
    throw new TaploopError(
      'invalid_plugin',
      `The workspace "${scheme}" has run, so it needs realPath too. Commands can make symbolic links, and a link would get around the permission rules.`,
    )
  const root = await checkedRoot(backend)
  const run = backend.run?.bind(backend)
  const system = run && (await surveySystem(run))
  commands = run && system && new BackendCommands(run, system)
  optional(Residency)?.keepWhile(() => commands?.isRunning() ?? false)

  const host = addressOf(cwd)?.host
  const scratch = run ? undefined : `/taploop-scratch-${randomUUID().slice(0, 8)}`
  const reached = scratch ? withScratch(backend, scratch) : backend
  // Two sessions that reach one file through one host take turns. Elsewhere nothing says they do.
  const files = backendFiles(reached, root, system?.env ?? {}, host ?? lockScopeOf(open))
  provide(Workspace, {
    ...files,
    address: `${scheme}://${host ?? ''}${root}`,
    hostEnv,
    scratch,
    platform: system?.platform,
    programs: commands?.programs ?? [],
    async spawn(launch) {
      if (!commands) throw noCommands()
      const cwd = files.resolve(launch.cwd)
      if ((await files.stat(cwd))?.type !== 'folder')
        throw new TaploopError(
          'not_a_folder',
          `Cannot start ${launch.program} in ${cwd}: no such folder.`,
        )
      return commands.start({ ...launch, cwd })
    },
  } satisfies WorkspaceService)
}

const lockScopes = new WeakMap<OpenBackend, string>()

function lockScopeOf(open: OpenBackend): string {
  const scope = lockScopes.get(open) ?? randomUUID()
  lockScopes.set(open, scope)
  return scope
}

async function checkedRoot(backend: WorkspaceBackend): Promise<string> {
  const refuse = (problem: string): TaploopError =>
    new TaploopError('invalid_cwd', `The workspace's folder ${backend.root} ${problem}.`)
  if (!backend.root?.startsWith('/')) throw refuse('is not an absolute path')
  const root = posix.resolve(backend.root)
  const info = await backend.stat(root)
  if (info?.type !== 'folder') throw refuse(info ? 'is a file' : 'does not exist')
  return root
}
