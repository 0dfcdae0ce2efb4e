import { TaploopError } from 'taploop'
import {
  configurable,
  Permissions,
  redactStream,
  Settings,
  Tasks,
  Tools,
  Workspace,
} from 'taploop/kit'
import { tellOfLostVariables } from './exported.ts'
import type { ShellState } from './state.ts'
import { bashDescription, bashTool } from './tool.ts'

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

/** The texts that an engine's sessions share, as they have background tasks or not. */
type Descriptions = { readonly withTasks: string; readonly alone: string }

const milliseconds = { type: 'integer', minimum: 1, maximum: 2 ** 31 - 1 }

/** Adds `Bash`: a fresh shell for each command, with each agent's folder and variables kept. */
export const shell = configurable<ShellOptions, Descriptions>({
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
    needs: [Tools, Workspace, Permissions],
    uses: [Tasks, Settings],
    check() {
      if (timeoutMs > maxTimeoutMs) refuse(`"timeoutMs" is over "maxTimeoutMs" (${maxTimeoutMs})`)
      try {
        new TextDecoder(encoding)
      } catch {
        refuse(`"${encoding}" is not an encoding that TextDecoder knows, such as utf-8 or gbk`)
      }
    },
    setup: () => ({
      withTasks: bashDescription(timeoutMs, maxTimeoutMs, true),
      alone: bashDescription(timeoutMs, maxTimeoutMs, false),
    }),
    apply({ hooks, use, optional, agent: main }, { withTasks, alone }) {
      const workspace = use(Workspace)
      const { root } = workspace
      const newState = (): ShellState => ({ cwd: root, changes: [] })
      const tasks = optional(Tasks)
      const setup = {
        workspace,
        env: optional(Settings)?.commandEnv ?? workspace.env,
        tasks,
        description: tasks ? withTasks : alone,
        timeoutMs,
        maxTimeoutMs,
        maxOutputChars,
        encoding,
        redaction: () => redactStream(main),
      }
      use(Tools).register(bashTool({ ...setup, stateOf: of => of.state(newState) }))

      // A resumed model still believes in its folder. Variables may be secrets, and are not stored.
      const state = main.state(newState)
      let stored = root
      tellOfLostVariables(hooks, main, state)

      hooks.open.tap('restore-folder', ({ entries }) => {
        const moved = entries.findLast(entry => entry.type === 'shell.moved')
        stored = moved?.root === root ? moved.cwd : root
        state.cwd = stored
      })

      hooks.tool.tap('store-folder', next => async call => {
        const output = await next(call)
        if (state.cwd === stored) return output
        stored = state.cwd
        // The log offers a failed entry again before the result, and fails the turn then.
        await main.append({ type: 'shell.moved', root, cwd: stored }).catch(() => {})
        return output
      })
    },
  }),
})

function refuse(problem: string): never {
  throw new TaploopError('invalid_options', `The options of "shell" are wrong: ${problem}.`)
}
