import { type Agent, type JsonObject, TaploopError } from 'taploop'
import type { TasksService, TextStream, Tool, WorkspaceService } from 'taploop/kit'
import { type RunningCommand, startCommand } from './command.ts'
import { attend } from './foreground.ts'
import { resultOf } from './result.ts'
import { checkFolder, type ShellState } from './state.ts'
import { handOver, startTask } from './tasks.ts'

interface BashInput {
  readonly command: string
  readonly timeout?: number
  readonly description?: string
  readonly run_in_background?: boolean
}

/** What `Bash` is built from, for one session. */
export interface BashSetup {
  readonly workspace: WorkspaceService
  /** What each shell starts with. */
  readonly env: WorkspaceService['env']
  readonly tasks: TasksService | undefined
  readonly description: string
  readonly timeoutMs: number
  readonly maxTimeoutMs: number
  readonly maxOutputChars: number
  readonly encoding: string
  redaction(): TextStream
  stateOf(agent: Agent): ShellState
}

const plainSchema = {
  type: 'object',
  properties: {
    command: { type: 'string', minLength: 1, maxLength: 1_000_000 },
    timeout: { type: 'integer', minimum: 1, description: 'In milliseconds' },
    description: { type: 'string', description: 'What it does, in a few words, for the user' },
  },
  required: ['command'],
  additionalProperties: false,
}

const backgroundSchema: JsonObject = {
  ...plainSchema,
  properties: {
    ...plainSchema.properties,
    run_in_background: { type: 'boolean', description: 'Return a task id at once; no timeout' },
  },
}

/** Another call may move the shell while this one awaits approval. It runs where it was judged. */
const declared = (): WeakMap<BashInput, string> => new WeakMap()

function folderOf(input: BashInput, agent: Agent, state: ShellState): string {
  const cwd = agent.state(declared).get(input) ?? state.cwd
  agent.state(declared).set(input, cwd)
  return cwd
}

/** What the model is told of `Bash`. */
export function bashDescription(
  timeoutMs: number,
  maxTimeoutMs: number,
  hasTasks: boolean,
): string {
  return [
    'Runs a bash command and returns its output and exit code.',
    'The folder and exported variables carry over to the next call; functions and options do not.',
    'There is no terminal or input. Long output loses its middle.',
    `After ${timeoutMs} ms, or timeout (at most ${maxTimeoutMs}), it is`,
    hasTasks ? 'made a background task if it can be, else stopped.' : 'stopped.',
    'A job started with & runs on until the session ends; redirect its output to a file.',
  ].join(' ')
}

/** The `Bash` tool. */
export function bashTool(setup: BashSetup): Tool<BashInput> {
  const { workspace, tasks, timeoutMs, maxTimeoutMs, maxOutputChars, encoding, stateOf } = setup
  return {
    name: 'Bash',
    description: setup.description,
    inputSchema: tasks ? backgroundSchema : plainSchema,

    async prepare(input, agent) {
      if (input.command.includes('\0'))
        throw new TaploopError('invalid_input', 'A command cannot hold a NUL. Use printf "\\0".')
      // Before anybody is asked to approve it.
      if (input.run_in_background && agent.parentId !== undefined)
        throw new TaploopError('main_agent_only', 'A sub-agent cannot use run_in_background.')
      const state = stateOf(agent)
      await checkFolder(state.cwd, state, agent, workspace)
      // A copy, so that no two calls share a key in `declared`.
      return { ...input }
    },

    operations: (input, agent) => [
      { kind: 'shell', command: input.command, cwd: folderOf(input, agent, stateOf(agent)) },
    ],

    async run(input, context) {
      const { agent, signal } = context
      const state = stateOf(agent)
      const cwd = folderOf(input, agent, state)
      await checkFolder(cwd, state, agent, workspace)
      signal.throwIfAborted()

      const { command, timeout = timeoutMs } = input
      const spec = {
        command,
        cwd,
        env: setup.env,
        changes: state.changes,
        encoding,
        maxOutputChars,
      }
      const start = (): Promise<RunningCommand> =>
        startCommand(workspace, { ...spec, redaction: setup.redaction() })
      if (tasks && input.run_in_background) return startTask(tasks, command, start, context)

      const running = await start()
      const adopt = (): string | undefined => tasks && handOver(tasks, command, running, agent)
      const outcome = await attend(running, Math.min(timeout, maxTimeoutMs), context, adopt)
      if (outcome.type === 'ended') {
        // Where case is ignored, bash repeats the spelling that `cd` was given.
        const reported = outcome.cwd ?? cwd
        state.cwd = await workspace.realPath(reported).catch(() => reported)
        state.changes = outcome.changes ?? state.changes
      }
      return resultOf(running.output.text, outcome, cwd, state.cwd)
    },
  }
}
