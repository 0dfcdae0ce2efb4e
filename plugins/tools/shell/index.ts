import {
  AccessLimit,
  Checkpoints,
  Confinement,
  canRun,
  configurable,
  Permissions,
  refuseOptions,
  Settings,
  Shell,
  Tasks,
  type Tool,
  Tools,
  Workspace,
} from 'taploop/kit'
import { shellActions } from './actions.ts'
import { AddedVariables } from './added-variables.ts'
import { confinementOf } from './confined.ts'
import { logChanges, tellOfShell } from './resume.ts'
import { logged, shellSession } from './state.ts'
import { bashTool } from './tool.ts'

/** Options of `shell`. */
export interface ShellOptions {
  /** How long a command may run if its call does not say. Default: 120,000. */
  readonly timeoutMs?: number
  /** The longest that a call may ask for. Default: 600,000. */
  readonly maxTimeoutMs?: number
  /** How much of a command's output the model gets, half from each end. Default: 30,000. */
  readonly maxOutputChars?: number
  /** The encoding of output, as `TextDecoder` names it, such as `gbk`. Default: `utf-8`. */
  readonly encoding?: string
}

/** `Bash` for the sessions of an engine, as they have background tasks or not. */
type BashTools = Readonly<Record<'withTasks' | 'alone', Tool<unknown>>>

const milliseconds = { type: 'integer', minimum: 1, maximum: 2 ** 31 - 1 }

/** Adds `Bash`: a fresh shell for each command, with each agent's folder and variables kept. */
export const shell = configurable<ShellOptions, BashTools>({
  name: 'shell',
  properties: {
    timeoutMs: milliseconds,
    maxTimeoutMs: milliseconds,
    maxOutputChars: { type: 'integer', minimum: 100, maximum: 10_000_000 },
    encoding: { type: 'string' },
  },
  create: ({
    maxTimeoutMs = 600_000,
    timeoutMs = Math.min(120_000, maxTimeoutMs),
    maxOutputChars = 30_000,
    encoding = 'utf-8',
  }) => ({
    provides: [Shell],
    needs: [Tools, Workspace, Permissions],
    uses: [Tasks, Settings, Confinement, Checkpoints, AccessLimit],
    state: [logged],
    actions: shellActions,
    check() {
      if (timeoutMs > maxTimeoutMs)
        refuseOptions('shell', `"timeoutMs" is over "maxTimeoutMs" (${maxTimeoutMs})`)
      try {
        new TextDecoder(encoding)
      } catch {
        refuseOptions(
          'shell',
          `"${encoding}" is not an encoding that TextDecoder knows, such as utf-8 or gbk`,
        )
      }
    },
    setup() {
      const settings = { timeoutMs, maxTimeoutMs, maxOutputChars, encoding }
      return { withTasks: bashTool(settings, true), alone: bashTool(settings, false) }
    },
    apply({ hooks, session, agent, provide, use, optional }, { withTasks, alone }) {
      const workspace = use(Workspace)
      const env = optional(Settings)?.commandEnv ?? workspace.env
      const [variables, tasks] = [new AddedVariables(env.PATH), optional(Tasks)]
      const [gate, confinement] = [use(Permissions), optional(Confinement)]
      const mayApprove = () =>
        session.interactive || optional(AccessLimit)?.allows('admin') !== false
      shellSession.set(agent, { workspace, env, variables, tasks, gate, confinement, mayApprove })
      // Both services use the gate, which therefore cannot use them itself.
      gate.useSandbox?.({
        check: async () => confinementOf(agent).check(),
        canRestore: async (paths, caller) =>
          optional(Checkpoints)?.canRestore(paths, caller) ?? false,
      })
      provide(Shell, { addEnv: variables.addEnv, addPath: variables.addPath })
      use(Tools).register(tasks ? withTasks : alone)
      // Still there, so that a skill or a model that calls it anyway is told why it cannot run.
      if (!canRun(workspace, 'bash')) use(Tools).unlist(name => name === 'Bash')
      hooks.tool.tap('log-changes', logChanges)
      hooks.beforeStep.tap('notes', tellOfShell)
    },
  }),
})
