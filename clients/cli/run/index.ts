import { constants } from 'node:os'
import { addUsage, createEngine, type Session, type TextPart, type TurnResult } from 'taploop'
import { homeFolder } from '../../common/setup/home.ts'
import { oneLine } from '../../common/wording/index.ts'
import { say } from '../io/print.ts'
import type { Command } from '../setup/arguments.ts'
import { assemble, loadPlugins } from '../setup/load-plugins.ts'
import { applyFlags, folderFor } from '../setup/resume.ts'
import { loadOptions } from '../setup/settings.ts'
import { decideTrust } from '../setup/trust.ts'
import { report } from './output.ts'
import { readPrompt, readSchema } from './prompt.ts'
import { askAtTerminal } from './requests.ts'
import { sendAndSettle } from './settle.ts'

/** Runs one turn, and gives the exit code. */
export async function run({ words, flags }: Command): Promise<number> {
  const home = homeFolder(process.env)
  const { cwd, isStored } = await folderFor(flags)
  const verb = isStored ? 'Resuming' : 'Starting the new'
  if (flags.session !== undefined) say(`${verb} session ${flags.session} in ${oneLine(cwd)}`, 'dim')
  const options = await loadOptions(flags, process.env, cwd)
  const plugins = await assemble(options, await loadPlugins(flags.plugin ?? [], options))
  const engine = await createEngine({ plugins })
  try {
    if (flags.schema && options['structured-output'] === false)
      throw new Error('--schema needs the plugin "structured-output", which is turned off.')
    const schema = flags.schema === undefined ? undefined : await readSchema(flags.schema)
    const input = await readPrompt(words.join(' '), Number(flags['input-wait'] ?? 600))
    const interactive = Boolean(process.stdin.isTTY && process.stderr.isTTY)
    const trusted = await decideTrust(home, cwd, { flag: flags.trust, canAsk: interactive })
    const session = await engine.openSession({ id: flags.session, cwd, interactive, trusted })
    const finish = report(session, flags.output ?? 'text', schema !== undefined)
    if (flags.session !== undefined) await applyFlags(session, flags)
    if (session.interactive) askAtTerminal(session)
    const stopping = new AbortController()
    const exitCode = interruptOnSignals(session, stopping)
    const seconds = Number(flags.wait ?? 600)
    const waiting = { schema, signal: stopping.signal, seconds }
    const ask = (parts: readonly TextPart[]): Promise<TurnResult> =>
      sendAndSettle(session, parts, waiting)
    let result = await ask(input.parts)
    const late = result.status === 'done' && (await input.late(stopping.signal))
    if (result.status === 'done' && stopping.signal.aborted)
      result = { ...result, status: 'interrupted' }
    else if (late) {
      say('Standard input came late; asking again with it.', 'yellow')
      const again = await ask(late)
      result = { ...again, usage: addUsage(result.usage, again.usage) }
    }
    finish(result)
    if (result.error?.code === 'auth_failed' && flags['base-url'] && !flags.provider)
      say('To send OPENAI_API_KEY there, add --provider openai-compatible.')
    return exitCode(result)
  } finally {
    if (!process.stdin.isTTY) process.stdin.destroy()
    await engine.close()
  }
}

/** The first signal interrupts, so that the log and child processes are left tidy. */
function interruptOnSignals(
  session: Session,
  stopping: AbortController,
): (result: TurnResult) => number {
  let stoppedBy: keyof typeof constants.signals | undefined
  const code = (): number => (stoppedBy ? 128 + constants.signals[stoppedBy] : 1)
  const stop = (signal: keyof typeof constants.signals): void => {
    stoppedBy ??= signal
    stopping.abort()
    void session.interrupt()
  }
  let pressed = 0
  process.on('SIGINT', () => {
    // npm and the terminal each deliver one press, a moment apart.
    if (pressed > 0 && Date.now() - pressed > 500) process.exit(code())
    if (pressed === 0) say('\nInterrupting. Press Ctrl-C again to quit at once.', 'dim')
    pressed ||= Date.now()
    stop('SIGINT')
  })
  process.on('SIGTERM', stop).on('SIGHUP', stop)
  // Whoever was reading has gone, as `head` does.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => stop('SIGPIPE'))
  return result => (result.status === 'done' ? 0 : code())
}
