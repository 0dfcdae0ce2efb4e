import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { type ErrorInfo, errorInfo, type Plugin, type TaploopError } from 'taploop'
import { type DefaultOptions, store } from 'taploop/plugins'
import { callIfPresent } from '../../common/actions.ts'
import { startEngine } from '../../common/setup/engine.ts'
import { homeFolder } from '../../common/setup/home.ts'
import { escapedJson } from '../io/print.ts'
import type { Command, Flags } from '../setup/arguments.ts'
import { assemble, loadPlugins } from '../setup/load-plugins.ts'
import { ModelMissing } from '../setup/models.ts'
import { folderNamed } from '../setup/resume.ts'
import { loadOptions } from '../setup/settings.ts'
import { decideTrust } from '../setup/trust.ts'
import { describe, type Findings, isBroken } from './report.ts'

type Note = (level: string, error: ErrorInfo) => void

/** What Claude Code reads in `.claude`, and no plugin does. */
const unusedFolders = {
  'output-styles': 'Taploop has no output styles. Put the text in a rule',
  workflows: 'Taploop runs no workflow scripts',
  'agent-memory': 'a sub-agent has no memory of its own',
}

/** Opens a session that is never stored, shows what it holds, and gives the exit code. */
export async function doctor({ flags }: Command): Promise<number> {
  const findings: Findings = {
    cwd: folderNamed(flags.cwd),
    trusted: false,
    given: [],
    diagnostics: [],
  }
  const note = (level: string, error: ErrorInfo): void =>
    void findings.diagnostics.push({ level, code: error.code, message: error.message })
  try {
    const options = await loadOptions(flags, process.env, findings.cwd).catch(error => {
      if (!(error instanceof ModelMissing)) throw error
      note('info', { code: 'no_model', message: error.message })
      return loadOptions({ without: ['models'] }, process.env, findings.cwd)
    })
    findings.trusted = flags.trust ?? (await decideTrust(homeFolder(process.env), findings.cwd))
    await examine(options, flags, findings, note)
  } catch (error) {
    note('error', errorInfo(error))
  }
  for (const [name, reason] of Object.entries(unusedFolders)) {
    const path = join(findings.cwd, '.claude', name)
    if (existsSync(path))
      note('info', { code: 'folder_unused', message: `${path} is not used: ${reason}.` })
  }
  const ok = !isBroken(findings)
  console.log(
    flags.output === 'json' ? escapedJson({ ok, ...findings }) : describe(findings, flags.verbose),
  )
  return ok ? 0 : 1
}

/** A plugin that fails is noted and left out, so that the rest can be seen. */
async function examine(
  options: DefaultOptions,
  flags: Flags,
  findings: Findings,
  note: Note,
): Promise<void> {
  const loader = options.loader && { loader: { ...options.loader, skipBroken: true } }
  let given: Plugin[] = []
  for (const source of flags.plugin ?? [])
    await loadPlugins([source], options).then(
      loaded => given.push(...loaded),
      error => note('error', errorInfo(error)),
    )
  for (;;) {
    try {
      const plugins = await assemble({ ...options, ...loader }, given, false)
      const unstored = plugins.map(each =>
        each.name === 'store' && !each.replaces ? store() : each,
      )
      findings.given = given.map(({ name }) => name)
      return await survey(unstored, findings, note)
    } catch (error) {
      const others = given.filter(({ name }) => name !== (error as TaploopError).plugin)
      if (others.length === given.length) throw error
      note('error', errorInfo(error))
      given = others
    }
  }
}

async function survey(plugins: Plugin[], findings: Findings, note: Note): Promise<void> {
  const engine = await startEngine(plugins)
  try {
    const session = await engine.openSession({ cwd: findings.cwd, trusted: findings.trusted })
    session.on(event => event.type === 'diagnostic' && note(event.level, event))
    Object.assign(findings, {
      model: await callIfPresent(session, 'model.get'),
      mode: (await callIfPresent(session, 'mode.get'))?.mode,
      rules: await callIfPresent(session, 'rule.list'),
      instructions: await callIfPresent(session, 'instructions.list'),
      sandbox: await callIfPresent(session, 'mode.check', { mode: 'sandboxed' }),
      plugins: await callIfPresent(session, 'plugin.list'),
      skills: await callIfPresent(session, 'skill.list'),
      commands: await callIfPresent(session, 'command-file.list'),
      agents: await callIfPresent(session, 'agent-file.list'),
      settings: await callIfPresent(session, 'settings.list'),
      hooks: await callIfPresent(session, 'hook.list'),
      servers: await callIfPresent(session, 'mcp.list', { wait: true }),
    })
    // A replacement for `store` is tried as it is, and may have kept the session.
    await session.close()
    if (await engine.store.find(session.id)) await engine.store.delete(session.id)
  } finally {
    await engine.close()
  }
}
