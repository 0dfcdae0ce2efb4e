import { randomUUID } from 'node:crypto'
import { sep } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import {
  abortable,
  createEngine,
  type Engine,
  messageOf,
  type Plugin,
  type Session,
  type SessionContext,
  stages,
  TaploopError,
} from 'taploop'
import { asTenant, hostProxy, SessionResidency } from 'taploop/kit'
import { isStall } from 'taploop/kit/workspace'
import {
  InstalledPlugins,
  LiveOptions,
  Residency,
  type SessionStore,
  Store,
  type StoreOptions,
} from 'taploop/plugins'
import { type Log, traceOf } from '../log.ts'
import type { Ledger } from '../spending/ledger.ts'
import { spending } from '../spending/plugin.ts'
import { checkTenant, workingRoot } from '../tenants/check.ts'
import { limitsOf, sandboxLimitsOf } from '../tenants/limits.ts'
import type { ServerOptions, SessionState, StartReport, Tenant, TenantStore } from '../types.ts'
import { type Followers, losesRights, update } from './changes.ts'
import { optionsFor, pluginsFor } from './composition.ts'
import type { Disk } from './disk.ts'
import { folderIn } from './folders.ts'
import { stopAtLimit } from './stop.ts'
import { Weight } from './weight.ts'

/** What all engines are made with. */
export interface EngineSettings extends Pick<ServerOptions, 'home' | 'plugins' | 'proxyVariables'> {
  readonly tenants: Pick<TenantStore, 'get' | 'list'>
  readonly ledger: Ledger
  readonly confined: boolean
  readonly log: Log
  /** Absent where sessions are not kept on this machine. */
  readonly disk?: Disk
  /** Where sessions' logs go, if not in the tenant's home. */
  readonly storeHome?: string
}

/** What a session is opened with. */
export type Setup = Pick<SessionState, 'cwd' | 'interactive' | 'trusted'>

/** A session in memory. */
export interface Live {
  readonly session: Session
  readonly engine: TenantEngine
  readonly residency: SessionResidency
  readonly weight: Weight
  /** Ends its turns with this error. */
  stop(error: TaploopError): void
}

/** What a session that is opening shares with the server's plugin. */
interface Opening extends Pick<Live, 'residency' | 'weight' | 'stop'> {
  /** The reason, if its turns may take no further step. */
  check(): TaploopError | undefined
}

interface Parts {
  readonly engine: Engine
  readonly store: SessionStore
  readonly root: string
}

/** What is learnt from a session that opens only as far as its plugins. */
interface Trial {
  hasLoaded: boolean
  readonly warnings: Set<string>
}

const recheckMs = 250

/** The cause may name the server's folders, another tenant, or a secret of the operator's. */
const misconfigured = (): TaploopError =>
  new TaploopError(
    'tenant_misconfigured',
    "This tenant's engine cannot start. The operator can find the cause on the tenant's page, or in the server's log.",
  )

const settingsOf = (tenant: Tenant): string =>
  JSON.stringify([
    tenant.root,
    tenant.allow,
    tenant.options,
    limitsOf(tenant).concurrentTurns,
    sandboxLimitsOf(tenant),
  ])

/** The engine of a tenant as that tenant was when it was made, under its rules and models of now. */
export class TenantEngine {
  readonly tenant: Tenant
  readonly parts: Promise<Parts>
  /** Its sessions, and the requests that are using it. */
  users = 0
  lastUsed = Date.now()
  /** `outdated`: its sessions move to a new one when they are idle. `revoked`: at once. */
  state: 'current' | 'outdated' | 'revoked' = 'current'
  /** The tenant whose settings hold. */
  #followed: Tenant
  /** Set once the plugins are set up. */
  #followers: Followers | undefined
  #isOutdated: (() => Promise<boolean>) | undefined
  /** Why it could not start. Only the operator may be told. */
  #failure: string | undefined
  /** Why the last session did not open, if a plugin that a trial does not reach was the cause. */
  #lastRefusal: string | undefined
  readonly #given: EngineSettings
  /** What has been learnt of each session that is opening. */
  readonly #opening = new Map<string, Opening>()
  readonly #trials = new Map<string, Trial>()

  constructor(tenant: Tenant, given: EngineSettings) {
    this.tenant = tenant
    this.#followed = tenant
    this.#given = given
    this.parts = this.#start().catch(error => {
      this.state = 'revoked'
      this.#failure = messageOf(error)
      const isExplained = error instanceof TaploopError && error.code !== 'plugin_failed'
      const message = isExplained ? messageOf(error) : undefined
      const { plugin } = error as TaploopError
      given.log('error', 'engine.failed', {
        tenant: tenant.name,
        ...traceOf(error),
        plugin,
        message,
      })
      throw isStall(error) ? error : misconfigured()
    })
  }

  /** Its tenant, as of the last request, call or step. */
  get latest(): Tenant {
    return this.#followed
  }

  /** Takes note of what the tenant is now, or that it is gone. */
  compare(now: Tenant | undefined): void {
    if (now === this.#followed || this.state === 'revoked') return
    if (now && settingsOf(now) === settingsOf(this.#followed)) this.#followed = now
    else this.state = now && this.#follow(now) ? 'outdated' : 'revoked'
  }

  /** Takes note of a replacement that was installed, updated or removed since it started. */
  async checkPlugins(): Promise<void> {
    // The loader reports a folder that cannot be read, when the session opens.
    const isOutdated = await this.#isOutdated?.().catch(() => false)
    if (isOutdated && this.state === 'current') this.state = 'outdated'
  }

  /** Whether it is in use for a tenant with just these settings. */
  fits(tenant: Tenant): boolean {
    const isSame = tenant.name === this.tenant.name && this.state === 'current'
    return isSame && settingsOf(tenant) === settingsOf(this.#followed)
  }

  /** For the operator: why it did not start, or why no session can open on it, and its faulty rules. */
  async report(): Promise<StartReport> {
    const parts = await this.parts.catch(() => undefined)
    if (!parts) return { problem: this.#failure, warnings: [] }
    const { engine, root, store } = parts
    const id = `trial-${randomUUID()}`
    const trial: Trial = { hasLoaded: false, warnings: new Set() }
    this.#trials.set(id, trial)
    this.users++
    const failure = await asTenant(this.tenant.name, () => engine.openSession({ id, cwd: root }))
      .then(session => session.close())
      .catch(messageOf)
    // A store need not keep a log that has no entry.
    await store.delete(id).catch(() => {})
    this.#trials.delete(id)
    this.users--
    const problem = trial.hasLoaded ? this.#lastRefusal : failure || undefined
    return { problem, warnings: [...trial.warnings] }
  }

  release(): void {
    this.users--
    this.lastUsed = Date.now()
  }

  /** The folder is checked each time, since a link may have taken its place. */
  async open(
    id: string,
    { cwd, interactive, trusted }: Setup,
    check: Opening['check'],
  ): Promise<Live> {
    const { engine, root } = await this.parts
    const { real } = await folderIn(root, cwd)
    const learnt = { residency: new SessionResidency(), weight: new Weight(), check, stop() {} }
    this.#opening.set(id, learnt)
    const options = { id, cwd: real, interactive, trusted: trusted && !!this.tenant.allow?.trust }
    try {
      const session = await engine.openSession(options)
      this.#lastRefusal = undefined
      return { session, engine: this, ...learnt }
    } catch (error) {
      const { code, message, plugin } = error as TaploopError
      if (code === 'plugin_failed') this.#lastRefusal = `Its last session did not open. ${message}`
      const isTenants = options.trusted && message.includes(root + sep)
      if (code !== 'plugin_load_failed' || isTenants) throw error
      const fields = {
        tenant: this.tenant.name,
        ...traceOf((error as Error).cause ?? error),
        plugin,
      }
      this.#given.log('error', 'engine.failed', fields)
      throw misconfigured()
    } finally {
      this.#opening.delete(id)
    }
  }

  async close(): Promise<void> {
    await (await this.parts.catch(() => undefined))?.engine.close()
  }

  /** Whether sessions at work can go on, since all that the change forbids holds for them. */
  #follow(now: Tenant): boolean {
    const before = this.#followed
    if (losesRights(before, now)) return false
    // The first call or request compares again.
    if (!this.#followers) return true
    this.#followed = now
    const { home, confined, log } = this.#given
    try {
      checkTenant(now)
      const optionsOf = (tenant: Tenant) => optionsFor(tenant, home, confined)
      return update(this.#followers, optionsOf(before), optionsOf(now))
    } catch (error) {
      log('error', 'engine.update_failed', { tenant: now.name, ...traceOf(error) })
      return false
    }
  }

  /**
   * Resolves once the stored settings hold, since word of a change comes late or is lost. So a turn
   * waits while they cannot be read, and on a revoked engine until the sweep interrupts it.
   */
  async #catchUp(signal: AbortSignal): Promise<void> {
    for (; ; await sleep(recheckMs, undefined, { signal })) {
      try {
        this.compare(await abortable(this.#given.tenants.get(this.tenant.name), signal))
        if (this.state !== 'revoked') return
      } catch {
        // The watch, every request and `/readyz` report it.
      }
    }
  }

  async #start(): Promise<Parts> {
    const { home, tenants, confined, plugins, ledger, disk, storeHome } = this.#given
    const { tenant } = this
    // Again, since the store may be another's, and the disk may have changed.
    checkTenant(tenant)
    const root = await workingRoot(tenant, home, await tenants.list())
    let store: SessionStore | undefined
    const followers: Followers = new Map()
    const liveOptions: Plugin = {
      name: 'live-options',
      provides: [LiveOptions],
      setup: ({ provide }) => provide(LiveOptions, { follow: followers.set.bind(followers) }),
      apply: ({ hooks, session }) => {
        const trial = this.#trials.get(session.id)
        if (trial) return endTrial(hooks, trial)
        hooks.prepareCall.tap({ name: 'catch-up', stage: 'first' }, (_call, { signal }) =>
          this.#catchUp(signal),
        )
        // Inside `retry`, so that no further attempt has a removed key.
        hooks.model.tap({ name: 'catch-up', stage: 'default' }, next => async request => {
          await this.#catchUp(request.signal)
          return next(request)
        })
      },
    }
    const server: Plugin = {
      name: 'server',
      needs: [Store],
      uses: [InstalledPlugins],
      provides: [Residency],
      setup: ({ use, optional }) => {
        store = use(Store)
        this.#isOutdated = optional(InstalledPlugins)?.isOutdated
      },
      apply: ({ hooks, provide, session, agent: main }) => {
        const learnt = this.#opening.get(session.id)
        provide(Residency, learnt?.residency ?? new SessionResidency())
        if (!learnt) return
        hooks.event.tap('check-plugins', event => {
          if (event.type === 'diagnostic' && event.code === 'restart_needed')
            void this.checkPlugins()
        })
        learnt.weight.follow(hooks)
        learnt.stop = stopAtLimit(hooks, main, learnt.check)
      },
    }
    const first = [liveOptions, spending(tenant.name, ledger, () => limitsOf(this.#followed))]
    const proxy = hostProxy(this.#given.proxyVariables ?? {})
    const given = [...first, proxy, ...((await plugins?.(tenant)) ?? []), server]
    const retry: StoreOptions['retry'] = disk && ((id, write) => disk.retry(tenant.name, id, write))
    const own = storeHome ? { home: storeHome } : retry && { retry }
    const options = { ...optionsFor(tenant, home, confined), ...(own && { store: own }) }
    const listed = await pluginsFor(tenant, root, options, given)
    // So that the others' taps see the settings of now, and answer no request ahead of the limits.
    const engine = await createEngine({ plugins: [...new Set([...first, ...listed])] })
    this.#followers = followers
    return { engine, root, store: store as SessionStore }
  }
}

/** Ends the opening once the plugins have joined, before an MCP server starts or anything is restored. */
function endTrial(hooks: SessionContext['hooks'], trial: Trial): void {
  hooks.event.tap('rules', event => {
    if (event.type === 'diagnostic' && event.code === 'invalid_rule' && event.level !== 'info')
      trial.warnings.add(event.message)
  })
  hooks.open.tap({ name: 'end-trial', stage: stages.observe + 1 }, () => {
    trial.hasLoaded = true
    throw new Error('The trial is over.')
  })
}
