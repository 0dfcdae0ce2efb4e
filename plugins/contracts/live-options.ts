import { defineService } from 'taploop'

/** How a host hands new options to the plugins of an engine that is running. */
export interface LiveOptionsService {
  /**
   * From `setup`: `update` gets this plugin's whole options, already checked, whenever they change.
   * `true` says that all which they forbid now holds. After `false` the host closes the sessions.
   */
  follow<Options extends object>(plugin: string, update: (options: Options) => boolean): void
}

/** The engine service of such a host. List it in `uses`: most engines have none. */
export const LiveOptions = defineService<LiveOptionsService>('live-options', 'A host provides it.')
