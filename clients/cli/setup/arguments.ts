import { parseArgs } from 'node:util'
import { agentCommands } from '../commands/agent.ts'
import { check, select, type Values, withAdvice } from '../commands/declaration.ts'

/** The flags of `taploop run`, by their names on the command line. */
export type Flags = Values<typeof agentCommands>

/** What the command line asks for. `words` follow the command's name. */
export interface Command {
  readonly type: 'run' | 'conversation' | 'sessions' | 'trust' | 'doctor' | 'help' | 'version'
  readonly words: readonly string[]
  readonly flags: Flags
}

export function parseCommand(args: string[]): Command {
  const advice = 'See taploop --help. If your task starts with a dash, put -- before it.'
  const { values: flags, positionals } = withAdvice(advice, () =>
    parseArgs({ args, options: agentCommands.flags, allowPositionals: true }),
  )
  const [name, ...words] = positionals
  if (flags.version) return { type: 'version', words, flags }
  if (name === 'help') return { type: 'help', words, flags }
  if (flags.help) return { type: 'help', words: positionals, flags }
  if (name === 'sessions' || name === 'trust' || name === 'doctor')
    return withAdvice(`See taploop ${name} --help.`, () => {
      const selected = select(agentCommands, name, words)
      check(agentCommands, selected.command, selected.words, flags)
      if (flags.output === 'stream-json') throw new Error('--output must be text or json here')
      return { type: name, words, flags }
    })
  // A bare word may be a mistyped command, which must not be sent to a model.
  if (name !== undefined && name !== 'run' && /^[\w-]*$/.test(name) && !args.includes('--'))
    throw new Error(
      `There is no command "${name}". See taploop --help. Put a task in quotes, as in taploop "fix the build", or after --.`,
    )
  if (name === 'run' && (flags.continue || flags.resume))
    throw new Error(
      'To resume a session with taploop run, give --session ID. See the ids with: taploop sessions',
    )
  if ([flags.session, flags.continue, flags.resume].filter(Boolean).length > 1)
    throw new Error('Give only one of --session, --continue and --resume.')

  withAdvice('See taploop --help.', () => {
    const { command } = select(agentCommands, name === 'run' ? name : '', [])
    check(agentCommands, command, [], flags)
  })
  return name === 'run'
    ? { type: 'run', words, flags: checkValues(flags) }
    : { type: 'conversation', words: positionals, flags: checkValues(flags) }
}

/** Refuses a value that a flag cannot have. Gives the flags, with the provider that `--local` means. */
export function checkValues(flags: Flags): Flags {
  if (flags.without?.includes('home'))
    throw new Error('"home" is a folder, not a plugin. To use another, set TAPLOOP_HOME.')
  if (!/^\d{1,6}$/.test(flags.wait ?? '0'))
    throw new Error('--wait takes a whole number of seconds.')
  if (!/^[1-9]\d{0,5}$/.test(flags['input-wait'] ?? '1'))
    throw new Error('--input-wait takes a whole number of seconds above 0.')
  if (!/^[1-9]\d*$/.test(flags['context-window'] ?? '1'))
    throw new Error('--context-window takes a whole number of tokens, such as 32000.')
  for (const flag of ['max-tokens', 'max-steps', 'max-seconds'] as const)
    if (!/^[1-9]\d{0,11}$/.test(flags[flag] ?? '1'))
      throw new Error(`--${flag} takes a whole number above 0.`)
  if (!/^(?=.*[1-9])\d*\.?\d+$/.test(flags['max-cost'] ?? '1'))
    throw new Error('--max-cost takes US dollars above 0, such as 0.50.')
  if (!/^https?:\/\//i.test(flags['base-url'] ?? 'http://'))
    throw new Error(
      '--base-url takes an address that starts with http:// or https://, such as http://127.0.0.1:8080/v1.',
    )
  if (flags.local && (flags.provider ?? flags['base-url']) !== undefined)
    throw new Error('--local needs no server. Leave out --provider and --base-url.')
  return flags.local ? { ...flags, provider: 'model-local' } : flags
}
