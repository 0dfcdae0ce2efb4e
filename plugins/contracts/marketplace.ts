import type { NoArguments } from './actions.ts'

declare module 'taploop' {
  interface Events {
    /** Progress of a search, an install or an update. */
    'marketplace.progress': MarketplaceProgress
  }
  interface Actions {
    'marketplace.list': { args: NoArguments; result: MarketplaceInfo[] }
    'marketplace.add': {
      args: { readonly address: string; readonly name?: string }
      result: AddedMarketplace
    }
    'marketplace.remove': { args: { readonly name: string }; result: null }
    'marketplace.search': {
      args: { readonly query?: string }
      result: { readonly results: FoundPackage[]; readonly problems: string[] }
    }
    'package.list': { args: NoArguments; result: InstalledPackage[] }
    'package.updates': { args: NoArguments; result: PackageUpdate[] }
    'package.install': {
      args: InstallArguments & { readonly spec: string }
      result: InstallOutcome
    }
    'package.update': { args: InstallArguments & NamedPackage; result: InstallOutcome }
    'package.restore': { args: InstallArguments & NamedPackage; result: InstallOutcome }
    'package.enable': { args: NamedPackage; result: null }
    'package.disable': { args: NamedPackage; result: null }
    'package.remove': { args: NamedPackage; result: null }
  }
}

/** What the actions that install have in common. */
export interface InstallArguments {
  /** That of the plan which is confirmed. Without it, the action only gives the plan. */
  readonly hash?: string
  /** For the session's project, in place of its user. */
  readonly project?: boolean
}

interface NamedPackage extends Pick<InstallArguments, 'project'> {
  readonly name: string
}

/** What a package is to its user. A `bundle` holds several skills, commands, agents or hooks. */
export type PackageKind = 'plugin' | 'skill' | 'mcp' | 'bundle'

/** A sign of life during slow work. */
export interface MarketplaceProgress {
  readonly stage: 'catalogue' | 'download' | 'unpack' | 'dependencies' | 'check' | 'publish'
  /** One line for a person, such as what is being fetched. */
  readonly message: string
  readonly bytes?: number
  readonly totalBytes?: number
}

/** A marketplace that its user has added, or the built-in one. */
export interface MarketplaceInfo {
  readonly name: string
  /** Where it is, as one line. */
  readonly address: string
}

/** What was found when a marketplace was added. */
export interface AddedMarketplace extends MarketplaceInfo {
  /** Entries that cannot be used, each with its reason. */
  readonly skipped: readonly string[]
}

/** A package that a search found. */
export interface FoundPackage {
  readonly name: string
  readonly marketplace: string
  readonly version?: string
  readonly kind: PackageKind
  readonly description: string
}

/** A package in a lock file. */
export interface InstalledPackage {
  readonly name: string
  readonly version?: string
  readonly kind: PackageKind
  readonly description: string
  readonly scope: 'user' | 'project'
  /** `missing` means that `restore` has to fetch it. */
  readonly state: 'enabled' | 'disabled' | 'missing'
  readonly from: string
  readonly hash: string
}

/** An installed package, with the version that an update would take. */
export interface PackageUpdate {
  readonly name: string
  readonly version: string
}

/** How an install ended. `unconfirmed` and `unchanged` changed nothing. */
export interface InstallOutcome {
  readonly status: 'installed' | 'unconfirmed' | 'unchanged'
  readonly plan: InstallPlan
}

/** What an install would do. */
export interface InstallPlan {
  readonly name: string
  readonly version?: string
  readonly description: string
  readonly scope: 'user' | 'project'
  /** Its marketplace and its source, as one line. */
  readonly from: string
  /** Of its files. What is confirmed is exactly this. */
  readonly hash: string
  /** Of its archive, as its publisher was shown it. */
  readonly integrity?: string
  /** It has code, hooks or a server program, which run with its user's rights and do not ask. */
  readonly runsCode: boolean
  readonly contents: PackageContents
  /** The package of this name that it takes the place of. */
  readonly installed?: { readonly version?: string; readonly from: string }
}

/** What a package holds. It is read from its files, and none of its code has run. */
export interface PackageContents {
  readonly name?: string
  readonly version?: string
  readonly description: string
  readonly keywords: readonly string[]
  readonly kind: PackageKind
  /** It is a plugin, whose code runs in the engine's process. */
  readonly code: boolean
  /** It has a `package.json` or an `index` file, one of which a plugin needs. */
  readonly hasEntry: boolean
  /** The range of Taploop's versions that it works with. */
  readonly taploop?: string
  /** The plugins whose places it says that it takes. */
  readonly replaces: readonly string[]
  readonly skills: readonly string[]
  readonly commands: readonly string[]
  readonly agents: readonly string[]
  /** What runs at a session's events, unasked. */
  readonly hooks: readonly { readonly event: string; readonly runs: string }[]
  /** `runs` is a program that is started unasked, and `url` a server that is reached. */
  readonly servers: readonly PackageServer[]
  /** Rules that its skills and commands ask to have approved in advance. */
  readonly allowed: readonly string[]
  /** Skills and commands whose text holds shell commands, which go through the gate. */
  readonly shell: readonly string[]
  /** The programs that it adds to the `PATH` of the agent's commands. */
  readonly programs?: readonly string[]
  /** npm packages, each with its range. */
  readonly dependencies: Readonly<Record<string, string>>
  /** Files that would be skipped, each with its reason. */
  readonly problems: readonly string[]
  /** Its files and keys that Taploop has no use for. */
  readonly unused: readonly string[]
}

interface PackageServer {
  readonly name: string
  /** It is a language server, and not one of MCP. */
  readonly isLanguageServer?: boolean
  readonly runs?: string
  readonly url?: string
  /** The environment variables that it is given. */
  readonly variables: readonly string[]
}
