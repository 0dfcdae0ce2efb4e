import { homeFolder } from '../../common/setup/home.ts'
import { agentCommands } from '../commands/agent.ts'
import { parse } from '../commands/declaration.ts'
import { helpFor } from '../commands/help.ts'
import { checkValues } from '../setup/arguments.ts'
import { cacheCompiledCode } from '../setup/home.ts'
import { relay, relayedStreams } from './relay.ts'

/** `taploop acp`. Gives the exit code. */
export async function command(args: string[]): Promise<number> {
  const parsed = parse(agentCommands, 'acp', args)
  const flags = checkValues(parsed.flags)
  const home = homeFolder(process.env)
  if (parsed.verb === 'help') {
    console.log(helpFor(agentCommands, 'acp'))
    return 0
  }
  if (flags.setup) {
    if (!process.stdin.isTTY) throw new Error('taploop acp --setup needs a terminal.')
    if (!(await (await import('../first-run/index.ts')).firstRun(home, process.env))) return 1
    const { offerClaudeCode } = await import('../first-run/claude-code.ts')
    const { settingsUnder } = await import('../setup/settings.ts')
    await offerClaudeCode(await settingsUnder(flags, process.env), process.cwd())
    return 0
  }
  const streams = relayedStreams()
  if (!streams) return relay()
  cacheCompiledCode(home)
  return (await import('./serve.ts')).serve(streams, flags)
}
