import { join, sep } from 'node:path'
import { type Agent, messageOf, type Plugin, type Session, TaploopError } from 'taploop'
import { marketplace } from 'taploop/marketplace'
import {
  enginePlugins,
  executableConfiguration,
  LiveOptions,
  type ModelOptions,
  type SessionStore,
} from 'taploop/plugins'
import { callIfPresent } from '../../common/actions.ts'
import {
  adaptersFor,
  type ClientEngine,
  startEngine,
  withStore,
} from '../../common/setup/engine.ts'
import { localPlugins, type WatchFetching } from '../../common/setup/local.ts'
import { builtInProviders, embedded } from '../../common/setup/models.ts'
import { readSettings } from '../../common/setup/settings.ts'
import { checkModels, gatherModels, type Keys, keyName } from './models.ts'
import { attachSelections, type SentSelections } from './selection.ts'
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
  readonly selections: SentSelections
  readonly watchFetching: WatchFetching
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
  /** Hands the running session the host's models. False if they need another engine. */
  updateModels(host: Host): Promise<boolean>
  close(): Promise<void>
}

type Models = Record<string, ModelOptions>

/** Opens a session. Fails with `no_model` until one is set up. */
export async function launch(host: Host, place: Place): Promise<Launched> {
  const { home, env } = host
  const settings = await settingsOf(host)
  const { usable, skipped } = await modelsOf(host)
  if (!usable.main)
    throw new TaploopError('no_model', skipped.get('main') ?? 'Taploop needs a model to work with.')

  const options = optionsFor({ ...settings, models: usable }, host, place.cwd)
  // Restricted Mode is the user's choice, so a replaced gate may not drop its rules either.
  const written = host.restricted ? { ...settings, permissions: options.permissions } : settings
  const live = liveModels()
  const files = embeddedIn(usable)
  const given = [
    marketplace({ home, env, npm: 'user', settings: options }),
    live.plugin,
    attachSelections(host.selections),
    ...(files.length > 0 ? await localPlugins(options, env, undefined) : []),
  ]
  const plugins = await enginePlugins(options, given, written)
  const engine = await startEngine(respectingUnsaved(plugins, host.unsaved))
  try {
    const trusted = !host.restricted && (await trustCovers(place.cwd, host))
    const session = await engine.openSession({ ...place, interactive: true, trusted })
    let main = usable.main
    const providers = Object.values(usable).map(({ provider }) => provider)
    const isServed = ({ provider, model }: ModelOptions): boolean =>
      provider === embedded.provider
        ? files.includes(model)
        : builtInProviders.has(provider) || providers.includes(provider)
    async function updateModels(now: Host): Promise<boolean> {
      const all = Object.entries((await modelsOf(now)).usable)
      const served = all.filter(([, model]) => isServed(model))
      // Until the session can open anew, a new main model that it cannot serve leaves the old in place.
      const old = all.some(([name, model]) => name === 'main' && !isServed(model))
        ? served.find(([, each]) => each.model === main.model && keyName(each) === keyName(main))
        : undefined
      const models = Object.fromEntries(
        served.map(each => (each === old ? ['main', each[1]] : each)),
      )
      main = models.main ?? main
      return (await live.update(models, session)) && served.length === all.length && !!models.main
    }
    return { session, updateModels, close: () => engine.close() }
  } catch (error) {
    await engine.close()
    throw error
  }
}

/** Runs `work` on the store that a new session would be kept in. It needs no model. */
export async function askStore<Value>(
  host: Host,
  work: (store: SessionStore, engine: ClientEngine) => Promise<Value>,
): Promise<Value> {
  return withStore(optionsFor(await settingsOf(host), host), [], work)
}

/** The plugins that serve a model. For the embedded one, what is missing is fetched first. */
export async function adaptersOf(host: Host, main: ModelOptions): Promise<Plugin[]> {
  const settings = await settingsOf(host)
  return main.provider === embedded.provider
    ? localPlugins({ ...settings, models: { main } }, host.env, host.watchFetching)
    : adaptersFor(settings, main)
}

async function settingsOf({ home, userHome }: Host) {
  return { userHome, ...(await readSettings(home)), home }
}

async function modelsOf(host: Host): ReturnType<typeof gatherModels> {
  const { models } = await settingsOf(host)
  const problemOf = (model: ModelOptions): Promise<string | undefined> =>
    adaptersOf(host, model).then(() => undefined, messageOf)
  const own = checkModels(host.models)
  const gathered = await gatherModels(own, models || {}, host.keys, host.env, problemOf)
  for (const [name, reason] of gathered.skipped)
    host.warn(`The model "${name}" is left out. ${reason}`)
  return gathered
}

const embeddedIn = (models: Models): string[] =>
  Object.values(models).flatMap(each => (each.provider === embedded.provider ? each.model : []))

/** The way to give other models to an engine that has one session. */
function liveModels() {
  let replace: ((models: never) => boolean) | undefined
  let main: Agent | undefined
  const plugin: Plugin = {
    name: 'live-models',
    provides: [LiveOptions],
    setup({ provide }) {
      provide(LiveOptions, {
        follow(name, update) {
          if (name === 'models') replace = update
        },
      })
    },
    apply({ agent }) {
      main = agent
    },
  }
  async function update(models: Models, session: Session): Promise<boolean> {
    const isWhole = replace?.(models as never) ?? false
    const current = await callIfPresent(session, 'model.get')
    if (current) main?.emit({ type: 'model.changed', ...current })
    return isWhole
  }
  return { plugin, update }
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
