import { abortable } from 'taploop'
import {
  eraseMark,
  maxSavedChars,
  type PartialText,
  TerminalLines,
  type ToolContext,
} from 'taploop/kit'
import type { Ended, RunningCommand } from './command.ts'
import { Excerpt } from './excerpt.ts'
import { Progress } from './progress.ts'
import { shellSession } from './state.ts'

/** Less than the time that the kernel gives an interrupted tool. */
const remoteStopMs = 1200
/** So that a long wait is not followed in steps of a millisecond. */
const leastExtraMs = 100

/** Why the wait for a command is over. */
export type Outcome =
  | ({ readonly type: 'ended' } & Ended)
  | { readonly type: 'timeout'; readonly afterMs: number }
  | { readonly type: 'handed-over'; readonly afterMs?: number; readonly taskId: string }
  | { readonly type: 'interrupted' }

/** How long a command is waited for, and how much of its output is kept. */
interface Terms {
  readonly timeoutMs: number
  readonly maxOutputChars: number
  /** Makes a task of the command and its output so far, and gives its id. Throws if none takes it. */
  handOver(printed: PartialText): string
}

/** By call, what moves each command that an agent waits for to a task, and gives the task's id. */
export const attended = (): Map<string, () => string> => new Map()

/**
 * Shows a command's output until it ends. An interrupt stops it, and so does the timeout, unless a
 * task then takes it.
 */
export async function attend(
  command: RunningCommand,
  { timeoutMs, maxOutputChars, handOver }: Terms,
  { agent, call, signal }: ToolContext,
): Promise<{ readonly outcome: Outcome; readonly printed: PartialText }> {
  const progress = new Progress(text => agent.emit({ type: 'tool.output', callId: call.id, text }))
  const [lines, kept] = [new TerminalLines(), new Excerpt(maxOutputChars, maxSavedChars)]
  function listener(text: string, skipped: number): void {
    progress.add(text.replaceAll(eraseMark, ''), skipped)
    if (skipped > 0) kept.add(lines.end())
    kept.add(lines.add(text), skipped)
  }
  function printed(): PartialText {
    kept.add(lines.flush())
    return kept.parts
  }
  listener(command.output.text, 0)
  command.listeners.add(listener)
  const moved = new Promise<Outcome>(resolve => {
    agent.state(attended).set(call.id, () => {
      const taskId = handOver(printed())
      stopListening()
      resolve({ type: 'handed-over', taskId })
      return taskId
    })
  })
  function stopListening(): void {
    agent.state(attended).delete(call.id)
    command.listeners.delete(listener)
  }
  try {
    const outcome = await outcomeOf(command, timeoutMs, moved, signal)
    agent.state(attended).delete(call.id)
    if (outcome.type === 'timeout' && !signal.aborted) {
      try {
        const taskId = handOver(printed())
        return { outcome: { type: 'handed-over', afterMs: timeoutMs, taskId }, printed: printed() }
      } catch {
        // No task takes it, so it is stopped.
      }
    }
    if (outcome.type === 'ended' || outcome.type === 'handed-over')
      return { outcome, printed: printed() }
    // Over a slow link the stop goes on by itself, or the turn would end without the output so far.
    if (shellSession.of(agent).workspace.address)
      await abortable(command.stop(), signal, remoteStopMs).catch(() => {})
    else await command.stop()
    return { outcome, printed: printed() }
  } finally {
    stopListening()
    progress.end()
  }
}

function outcomeOf(
  command: RunningCommand,
  afterMs: number,
  moved: Promise<Outcome>,
  signal: AbortSignal,
): Promise<Outcome> {
  let timer: NodeJS.Timeout
  let interrupt: () => void
  return new Promise<Outcome>((resolve, reject) => {
    interrupt = () => resolve({ type: 'interrupted' })
    command.ended.then(ended => resolve({ type: 'ended', ...ended }), reject)
    void moved.then(resolve)
    let excused = 0
    // The time in which a person was asked about a host is given back.
    const expire = (): void => {
      const owed = command.waitedMs() - excused
      excused += owed
      if (owed > 0) timer = setTimeout(expire, Math.min(Math.max(owed, leastExtraMs), 2 ** 31 - 1))
      else resolve({ type: 'timeout', afterMs })
    }
    timer = setTimeout(expire, afterMs)
    if (signal.aborted) interrupt()
    signal.addEventListener('abort', interrupt)
  }).finally(() => {
    clearTimeout(timer)
    signal.removeEventListener('abort', interrupt)
  })
}
