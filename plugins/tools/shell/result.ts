import { type Agent, type Output, textOutput } from 'taploop'
import { clipToFile, type PartialText } from 'taploop/kit'
import type { Outcome } from './foreground.ts'

const notFound = /^bash: (line \d+: )?\S{1,100}: command not found$/m
const noStartUp =
  'No function or alias from a start-up file or an earlier call is defined. If it is one, source its file in the same call'

/** A command's output as the model gets it. */
interface Shown {
  readonly text: string
  /** How long the whole is, up to the end of its last complete line. */
  readonly cursor: number
}

/** Cuts a command's output down for the model. */
export async function shown(printed: PartialText, maxChars: number, agent: Agent): Promise<Shown> {
  const { start, dropped, end } = printed
  const lastBreak = end.lastIndexOf('\n')
  const cursor =
    lastBreak < 0 && dropped === 0
      ? start.lastIndexOf('\n') + 1
      : start.length + dropped + lastBreak + 1
  return { text: await clipToFile(printed, maxChars, agent), cursor }
}

/** What the model and the client are told of a command that began in `from` and left `cwd`. */
export function resultOf(
  { text: printed, cursor }: Shown,
  outcome: Outcome,
  from: string,
  cwd: string,
  more: readonly string[],
): Output {
  const moved = cwd === from ? [] : [`The shell is now in ${cwd}`]
  const unknown = notFound.test(printed) ? [noStartUp] : []
  const notes = [...notesOn(outcome), ...moved, ...unknown, ...more]
  const gap = printed === '' || printed.endsWith('\n') ? '' : '\n'
  const text = printed + gap + notes.map(note => `[${note}]`).join('\n')
  if (outcome.type === 'handed-over') {
    const task = { id: outcome.taskId, status: 'running' }
    const details = {
      exitCode: null,
      cwd,
      timedOut: outcome.afterMs !== undefined || undefined,
      task,
      cursor,
    }
    return { ...textOutput('ok', text), details }
  }
  const exitCode = outcome.type === 'ended' ? outcome.exitCode : null
  const status = outcome.type === 'interrupted' ? 'cancelled' : exitCode === 0 ? 'ok' : 'error'
  const timedOut = outcome.type === 'timeout' || undefined
  return { ...textOutput(status, text), details: { exitCode, cwd, timedOut } }
}

function notesOn(outcome: Outcome): string[] {
  const stopped = 'The command and all that it started were stopped; it may have had partial effect'
  if (outcome.type === 'interrupted') return [`Interrupted. ${stopped}`]
  if (outcome.type === 'timeout') return [`Timed out after ${outcome.afterMs} ms. ${stopped}`]
  if (outcome.type === 'handed-over') {
    const { afterMs, taskId } = outcome
    const why = afterMs ? `Still running after ${afterMs} ms` : 'The user chose not to wait for it'
    return [
      `${why}, so it goes on in the background as ${taskId}. Do not start it again; you will be told when it ends`,
    ]
  }
  const ending = outcome.exitCode === null ? 'Killed by a signal' : `Exit code ${outcome.exitCode}`
  if (outcome.changes) return [ending]
  const lost = outcome.cwd ? 'variables' : 'the folder and variables'
  return [ending, `Any changes to ${lost} were not kept`]
}
