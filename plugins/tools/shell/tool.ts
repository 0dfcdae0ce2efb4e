import { type Agent, type JsonObject, TaploopError, type ToolInputs } from 'taploop'
import { canRun, redactStream, type ShellOperation, type Tool } from 'taploop/kit'
import { below } from 'taploop/kit/permissions'
import { commandStarts } from 'taploop/kit/tools'
import { noCommands } from 'taploop/kit/workspace'
import { type RunningCommand, startCommand } from './command.ts'
import { checkSandbox, enter, isConfined } from './confined.ts'
import { attend } from './foreground.ts'
import {
  checkInput,
  checkInteractive,
  inputOperations,
  openInput,
  receiverOf,
  sendInput,
} from './input.ts'
import { resultOf, shown } from './result.ts'
import { checkFolder, shellOf, shellSession } from './state.ts'
import { handOver, startTask } from './tasks.ts'

type BashInput = ToolInputs['Bash']

/** The options of `shell`, with their defaults. */
export interface BashSettings {
  readonly timeoutMs: number
  readonly maxTimeoutMs: number
  readonly maxOutputChars: number
  readonly encoding: string
}

/** How long a task's answer to input is waited for, if the call does not say. */
const answerMs = 2000

const plainSchema = {
  type: 'object',
  properties: {
    command: { type: 'string', minLength: 1, maxLength: 1_000_000 },
    timeout: { type: 'integer', minimum: 1, description: 'In ms' },
    description: { type: 'string', description: 'A few words, for the user' },
    dangerouslyDisableSandbox: {
      type: 'boolean',
      description: 'Only after the sandbox refused it: ask the user to run it outside',
    },
  },
  required: ['command'],
  additionalProperties: false,
}

const backgroundSchema: JsonObject = {
  ...plainSchema,
  properties: {
    ...plainSchema.properties,
    run_in_background: { type: 'boolean', description: 'Return a task id at once; no timeout' },
    interactive: { type: 'boolean', description: 'The same, and it takes input' },
    input_to: {
      type: 'string',
      description: 'Type command as a line into this interactive task; \\u0004 ends its input',
    },
  },
}

/** Another call may move the shell while this one awaits approval. It runs where it was judged. */
const declared = (): WeakMap<BashInput, ShellOperation> => new WeakMap()

/** The same holds for the sandbox, if the mode changes meanwhile. */
function operationOf(input: BashInput, agent: Agent): ShellOperation {
  const operation = agent.state(declared).get(input) ?? {
    kind: 'shell',
    command: input.command,
    cwd: shellOf(agent).cwd,
    ...(isConfined(input, agent) && { confined: true }),
  }
  agent.state(declared).set(input, operation)
  return operation
}

function describe({ timeoutMs, maxTimeoutMs }: BashSettings, hasTasks: boolean): string {
  return [
    'Runs a bash command.',
    'A cd moves the working folder of all tools. Exported variables carry over; functions and options do not.',
    'There is no terminal, and no start-up file is read.',
    `After ${timeoutMs} ms, or timeout (at most ${maxTimeoutMs}), it is`,
    hasTasks ? 'made a background task if it can be, else stopped.' : 'stopped.',
    'A job started with & runs on until the session ends; redirect its output to a file.',
  ].join(' ')
}

/** The `Bash` tool, for sessions that have background tasks or for those that have none. */
export function bashTool(settings: BashSettings, hasTasks: boolean): Tool<BashInput> {
  const { timeoutMs, maxTimeoutMs, maxOutputChars, encoding } = settings
  return {
    name: 'Bash',
    description: describe(settings, hasTasks),
    inputSchema: hasTasks ? backgroundSchema : plainSchema,

    async prepare(input, agent) {
      if (!canRun(shellSession.of(agent).workspace, 'bash')) throw noCommands()
      if (input.command.includes('\0'))
        throw new TaploopError('invalid_input', 'A command cannot hold a NUL. Use printf "\\0".')
      // Before anybody is asked to approve it.
      if (input.input_to) {
        checkInput(input)
        receiverOf(input.input_to, agent)
        return input
      }
      if ((input.run_in_background || input.interactive) && agent.parentId !== undefined)
        throw new TaploopError('main_agent_only', 'A sub-agent cannot start a background task.')
      if (input.interactive) await checkInteractive(input.command, agent)
      checkSandbox(input, agent)
      await checkFolder(shellOf(agent).cwd, agent)
      // A copy, so that no two calls share a key in `declared`.
      return { ...input, ...(input.interactive && { run_in_background: true }) }
    },

    operations: (input, agent) =>
      input.input_to
        ? inputOperations(input.input_to, input.command, agent)
        : [operationOf(input, agent)],

    async run(input, context) {
      const { agent, signal } = context
      if (input.input_to)
        return sendInput(
          input.input_to,
          input.command,
          Math.min(input.timeout ?? answerMs, maxTimeoutMs),
          context,
        )
      const { workspace, variables, tasks } = shellSession.of(agent)
      const state = shellOf(agent)
      const operation = operationOf(input, agent)
      const { cwd, confined = false } = operation
      await checkFolder(cwd, agent)
      const { side, env, added, changes, confine, notes } = await enter(confined, context)
      signal.throwIfAborted()

      const { command, timeout = timeoutMs } = input
      const spec = { command, cwd, env, added, changes, encoding, maxOutputChars, confine }
      const start = (): Promise<RunningCommand> =>
        startCommand(
          workspace,
          {
            ...spec,
            keepsInput: input.interactive === true,
            redaction: variables.redacting(redactStream(agent.main)),
          },
          context,
        )
      if (tasks && input.run_in_background)
        return startTask(
          tasks,
          command,
          async id => openInput(id, await start(), operation, agent),
          context,
        )

      const running = await start()
      commandStarts.set(context.call, Date.now())
      const { outcome, printed } = await attend(
        running,
        {
          timeoutMs: Math.min(timeout, maxTimeoutMs),
          maxOutputChars,
          handOver: soFar => handOver(tasks, command, running, soFar, agent),
        },
        context,
      )
      if (outcome.type === 'ended') {
        // Where case is ignored, bash repeats the spelling that `cd` was given.
        const reported = outcome.cwd ?? cwd
        const reached = await workspace.realPath(reported).catch(() => reported)
        // Nobody was asked about that folder, and outside the sandbox it may be another.
        const strays = side === 'inside' && below(state.root, reached) === undefined
        if (strays) notes.push(`A cd out of the project is not kept. The shell is in ${state.cwd}`)
        else state.cwd = reached
        state.changes[side] = outcome.changes ?? state.changes[side]
      }
      const told = [(await running.refusal()) ?? [], notes].flat()
      return resultOf(await shown(printed, maxOutputChars, agent), outcome, cwd, state.cwd, told)
    },
  }
}
