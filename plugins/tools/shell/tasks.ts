import { type Agent, messageOf, type Output, TaploopError, textOutput } from 'taploop'
import type { PartialText, TaskHandle, TasksService, ToolContext } from 'taploop/kit'
import type { RunningCommand } from './command.ts'

/** Starts a command as a task, once that is in the log. */
export async function startTask(
  tasks: TasksService,
  description: string,
  start: (taskId: string) => Promise<RunningCommand>,
  { agent, signal }: ToolContext,
): Promise<Output> {
  const stop = async (): Promise<void> => (await started.catch(() => undefined))?.stop()
  const task = tasks.start({ kind: 'command', description, stop }, agent)
  const started: Promise<RunningCommand> = task.stored.then(() => {
    signal.throwIfAborted()
    return start(task.id)
  })
  const { id } = task
  try {
    const command = await started
    follow(command, command.output.parts, task)
    const text = `[Running in the background as ${id}. You will be told when it ends]`
    return { ...textOutput('ok', text), details: { task: { id, status: 'running' } } }
  } catch (error) {
    const status = signal.aborted ? 'stopped' : 'failed'
    task.end({ status })
    const text = `Not run: ${messageOf(error)}`
    const details = { task: { id, status } }
    return { ...textOutput(signal.aborted ? 'cancelled' : 'error', text), details }
  }
}

/** Makes a task of a command under way, and gives its id. Throws if there is no place for it. */
export function handOver(
  tasks: TasksService | undefined,
  description: string,
  command: RunningCommand,
  printed: PartialText,
  agent: Agent,
): string {
  if (!tasks) throw new TaploopError('missing_service', 'This session has no background tasks.')
  const task = tasks.start({ kind: 'command', description, stop: command.stop }, agent)
  follow(command, printed, task)
  return task.id
}

function follow(command: RunningCommand, printed: PartialText, task: TaskHandle): void {
  task.write(printed.start)
  task.write(printed.end, printed.dropped)
  command.listeners.add((text, skipped) => task.write(text, skipped))
  command.ended.then(
    async ({ exitCode }) => {
      const refusal = await command.refusal().catch(() => undefined)
      if (refusal) task.write(`\n[${refusal}]\n`)
      task.end({ status: exitCode === 0 ? 'completed' : 'failed', exitCode: exitCode ?? undefined })
    },
    error => task.end({ status: 'failed', result: messageOf(error) }),
  )
}
