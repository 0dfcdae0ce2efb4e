import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createEngine } from 'taploop'
import { type DefaultOptions, defaultPlugins, type Mode } from 'taploop/plugins'
import { localOptions, readSettings } from '../../common/setup/settings.ts'
import { modes } from '../../common/wording/index.ts'
import type { Environment } from '../setup/models.ts'
import { Cancelled, type Prompter, pick } from './prompter.ts'
import { rememberOptions } from './settings.ts'

/** Recommends the mode `sandboxed`, where it works and no mode is saved, and saves a yes. */
export async function recommendSandbox(
  home: string,
  env: Environment,
  prompter: Prompter,
): Promise<void> {
  const settings = await readSettings(home)
  if (settings.permissions === false || settings.permissions?.mode) return
  if (!(await sandboxWorks(localOptions(settings, env)).catch(() => false))) return
  const option = (mode: Mode, note = '') =>
    [`${modes[mode].label}${note}: ${modes[mode].detail}`, mode] as const
  const options = [option('sandboxed', ' (recommended)'), option('default')]
  try {
    if ((await pick(prompter, 'How much may it do without asking?', options)) === 'default') return
  } catch (error) {
    if (error instanceof Cancelled) return
    throw error
  }
  await rememberOptions(home, 'permissions', { mode: 'sandboxed' })
  prompter.say('Saved. Shift-Tab or --mode chooses another mode for a session.')
}

/** Tried in an empty folder, so that the answer is about this machine. */
async function sandboxWorks(options: DefaultOptions): Promise<boolean> {
  const plugins = defaultPlugins({ ...options, models: {}, mcp: false, loader: false, cron: false })
  const engine = await createEngine({ plugins })
  const cwd = await mkdtemp(join(tmpdir(), 'taploop-'))
  try {
    const session = await engine.openSession({ cwd })
    return (await session.call('mode.check', { mode: 'sandboxed' })).available
  } finally {
    await engine.close()
    await rm(cwd, { recursive: true, force: true })
  }
}
