import type { Gateway, GatewayUser } from 'taploop/gateway'
import type { ExternalAccess } from 'taploop/marketplace'
import type {
  Allowances,
  DailyUsage,
  hosting,
  LogRecord,
  Server,
  TenantStore,
} from 'taploop/server'

/** Where keys and logins are kept: a server's `tenants`, or `operatorKeys(home)`. */
export type Keys = Pick<TenantStore, 'findKey' | 'listKeys' | 'addKey' | 'removeKey'>

/** Options of `webInterface`. */
export interface WebOptions {
  readonly server: Server
  /** The server's state folder. */
  readonly home: string
  /** Gives the operator's pages its channels and pairing. */
  readonly gateway?: Omit<Gateway, 'offerLogin' | 'close'>
  /** How the marketplace reaches git and npm. Default: with no variables and npm's own settings. */
  readonly access?: ExternalAccess
  /** The home folder whose marketplaces all tenants' Plugins pages have. Default: `home`. */
  readonly marketplaceHome?: string
  /** Default: no log. */
  readonly log?: (record: LogRecord) => void
}

/** The web interface of a server. */
export interface WebInterface {
  /** A link that logs in to a tenant, once and within 10 minutes. `base` is the server's address. */
  loginUrl(tenant: string, base: string): Promise<string>
  /** Takes its routes off the server. */
  close(): void
}

/** A key or a login, as the operator's page is told of it. */
export interface KeyRow {
  readonly id: string
  readonly label?: string
  readonly created: number
  readonly expires?: number
}

/** A tenant, as the operator's page is told of it: without its options, which hold providers' keys. */
export interface TenantRow {
  readonly name: string
  readonly root: string
  /** The provider and name of its main model. */
  readonly model: string
  readonly allow: Allowances
  readonly cron: boolean
  readonly keys: readonly KeyRow[]
}

/** What a tenant's own page shows. No secret's value is in it. */
export interface TenantDetails extends TenantRow {
  readonly settings: readonly hosting.Setting[]
  /** Every limit that there is, by its name. */
  readonly limits: Readonly<Record<string, hosting.Limit>>
  /** Those that need no installed adapter. */
  readonly providers: readonly string[]
  /** The person from chat whose tenant it is. */
  readonly person?: GatewayUser
}

/** An option that an installed plugin declares. */
export interface PluginOption {
  readonly name: string
  readonly about: string
  /** Whether its type is `string`. */
  readonly isText: boolean
  /** Whether its name says that it holds a secret. */
  readonly isSecret: boolean
}

/** What a tenant has used in some days. */
export interface UsageRow extends Omit<Required<DailyUsage>, 'day'> {
  readonly tenant: string
  readonly removed: boolean
  /** Its limits on spending, with what it has spent today or this month. */
  readonly limits: readonly {
    readonly name: 'costPerDay' | 'costPerMonth'
    readonly limit: number
    readonly spent: number
    readonly reached: boolean
  }[]
  /** Why its usage could not be read. Its amounts are then 0. */
  readonly problem?: string
}

/** What all tenants have used in some days. */
export interface UsageOverview {
  /** The highest cost first. */
  readonly tenants: readonly UsageRow[]
  readonly total: Omit<Required<DailyUsage>, 'day'>
  /** Every day of the period, the oldest first. */
  readonly days: readonly Required<DailyUsage>[]
}
