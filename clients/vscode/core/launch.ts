import { join, sep } from 'node:path'
import { messageOf, type Session, TaploopError } from 'taploop'
import { marketplace } from 'taploop/marketplace'
import {
  enginePlugins,
  executableConfiguration,
  type ModelSettings,
  type SessionStore,
} from 'taploop/plugins'
import { startEngine, withStore } from '../../common/setup/engine.ts'
import { readSettings } from '../../common/setup/settings.ts'
import { checkModels, gatherModels, type Keys } from './models.ts'
import { optionsFor, type SessionContext } from './settings.ts'
import { type ListUnsaved, respectingUnsaved } from './unsaved.ts'

/** What the editor gives a session, as it is when the session opens. */
export interface Host extends SessionContext {
  /** Taploop's home folder. */
  readonly home: string
  /** The setting `taploop.models`. */
  readonly models: unknown
  readonly keys: Keys
  readonly unsaved: ListUnsaved
  warn(text: string): void
}

/** Which session to open. Without an id, a new one. */
export interface Place {
  readonly id?: string
  readonly cwd: string
}

/** A session with an engine of its own, so that each takes up the settings as they are now. */
export interface Launched {
  readonly session: Session
  close(): Promise<void>
}

/** Opens a session. Fails with `no_model` until one is set up. */
export async function launch(host: Host, place: Place): Promise<Launched> {
  const { home, userHome, env } = host
  const settings = { userHome, ...(await readSettings(home)), home }
  const adapterProblem = (main: ModelSettings): Promise<string | undefined> =>
    enginePlugins({ ...settings, models: { main } }).then(() => undefined, messageOf)
  const own = checkModels(host.models)
  const { usable, skipped } = await gatherModels(
    own,
    settings.models || {},
    host.keys,
    env,
    adapterProblem,
  )
  if (!usable.main)
    throw new TaploopError('no_model', skipped.get('main') ?? 'Taploop needs a model to work with.')
  for (const [name, reason] of skipped) host.warn(`The model "${name}" is left out. ${reason}`)

  const options = optionsFor({ ...settings, models: usable }, host, place.cwd)
  // Restricted Mode is the user's choice, so a replaced gate may not drop its rules either.
  const written = host.restricted ? { ...settings, permissions: options.permissions } : settings
  const given = [marketplace({ home, env, npm: 'user', settings: options })]
  const plugins = await enginePlugins(options, given, written)
  const engine = await startEngine(respectingUnsaved(plugins, host.unsaved))
  try {
    const trusted = !host.restricted && (await trustCovers(place.cwd, host))
    const session = await engine.openSession({ ...place, interactive: true, trusted })
    return { session, close: () => engine.close() }
  } catch (error) {
    await engine.close()
    throw error
  }
}

/** Runs `work` on the store that a new session would be kept in. It needs no model. */
export async function askStore<Value>(
  host: Host,
  work: (store: SessionStore) => Promise<Value>,
): Promise<Value> {
  const { home, userHome } = host
  return withStore(optionsFor({ userHome, ...(await readSettings(home)), home }, host), [], work)
}

/** A session's trust reaches up to its repository's top, and VS Code's does not. */
async function trustCovers(cwd: string, { home, warn }: Host): Promise<boolean> {
  const { folder, files } = await executableConfiguration(cwd, home)
  const above = Object.keys(files).find(path => !path.startsWith(join(folder, sep)))
  if (above)
    warn(
      `${above} is outside the folder that you trust, so the session is not trusted. Open the repository's root folder instead.`,
    )
  return !above
}
