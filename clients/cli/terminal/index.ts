import type { SessionStore, SessionSummary } from 'taploop/plugins'
import { startEngine } from '../../common/setup/engine.ts'
import { homeFolder } from '../../common/setup/home.ts'
import { offerClaudeCode } from '../first-run/claude-code.ts'
import type { Command } from '../setup/arguments.ts'
import { askStore, assemble, loadPlugins } from '../setup/load-plugins.ts'
import { ModelMissing } from '../setup/models.ts'
import { folderFor } from '../setup/resume.ts'
import { loadOptions } from '../setup/settings.ts'
import { decideTrust } from '../setup/trust.ts'

/** `taploop [PROMPT]`: a conversation, or one run where there is no terminal. Gives the exit code. */
export async function converse({ words, flags }: Command): Promise<number> {
  const home = homeFolder(process.env)
  const { cwd } = await folderFor(flags)
  const sessions = async (store: SessionStore): Promise<SessionSummary[]> =>
    (await store.list()).filter(session => session.cwd === cwd && session.title !== '')
  const stored = (flags.continue || flags.resume) && (await askStore(flags, process.env, sessions))
  const latest = stored ? stored[0] : { id: flags.session }
  if (!latest) throw new Error(`There is no session to resume in ${cwd}. See: taploop sessions`)

  if (!process.stdin.isTTY || !process.stdout.isTTY || process.env.TERM === 'dumb') {
    if (flags.resume) throw new Error('--resume needs a terminal. Use --continue or --session ID.')
    const { run } = await import('../run/index.ts')
    return run({ type: 'run', words, flags: { ...flags, session: latest.id } })
  }
  const forRun = (['output', 'schema', 'wait', 'input-wait'] as const).find(
    flag => flags[flag] !== undefined,
  )
  if (forRun)
    throw new Error(
      `--${forRun} does not apply to a conversation. Use it with: taploop run "what to do"`,
    )

  let options = await loadOptions(flags, process.env, cwd).catch(async error => {
    // A flag would win over whatever the first run saved.
    if (!(error instanceof ModelMissing) || flags.provider || flags['base-url']) throw error
    const { firstRun } = await import('../first-run/index.ts')
    if (!(await firstRun(home, process.env))) throw error
    return loadOptions(flags, process.env, cwd)
  })
  // Before the question of trust, which then covers what was installed for the project.
  if (await offerClaudeCode(options, cwd)) options = await loadOptions(flags, process.env, cwd)
  const trusted = await decideTrust(home, cwd, { flag: flags.trust, canAsk: true })
  const plugins = await assemble(options, await loadPlugins(flags.plugin ?? [], options))
  const engine = await startEngine(plugins)
  try {
    const { runInterface } = await import('./program.ts')
    const start = {
      engine,
      home,
      cwd,
      trusted,
      flags,
      id: latest.id,
      choices: (flags.resume && stored) || undefined,
      prompt: words.join(' ').trim(),
    }
    return await runInterface(start, () => sessions(engine.store))
  } finally {
    await engine.close()
  }
}
