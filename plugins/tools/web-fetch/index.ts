import type { Agent } from 'taploop'
import {
  configurable,
  defineSessionValue,
  Permissions,
  refuseOptions,
  Tools,
  Workspace,
  type WorkspaceService,
} from 'taploop/kit'
import { isRange, properties, type WebFetchOptions } from './options.ts'
import { webFetchTool } from './tool.ts'

export type { WebFetchOptions } from './options.ts'

const workspaces = defineSessionValue<WorkspaceService | undefined>()

/** Never a remote project's own variables, since requests leave from this machine. */
function envOf(agent: Agent): WorkspaceService['env'] {
  const workspace = workspaces.of(agent)
  return workspace?.hostEnv ?? workspace?.env ?? {}
}

/** The tool `WebFetch`: a public page as Markdown. */
export const webFetch = configurable<WebFetchOptions>({
  name: 'web-fetch',
  properties,
  create: options => ({
    // It changes nothing here, but a URL can carry data out, so it must have a gate.
    needs: [Tools, Permissions],
    uses: [Workspace],
    tools: [webFetchTool(options, envOf)],

    apply({ agent, optional }) {
      workspaces.set(agent, optional(Workspace))
    },

    check() {
      const problem = problemWith(options)
      if (problem) refuseOptions('web-fetch', problem)
    },
  }),
})

function problemWith({ allowAddresses, proxy, resolve }: WebFetchOptions): string | undefined {
  const stray = allowAddresses?.find(range => !isRange(range))
  if (stray !== undefined)
    return `"${stray}" in "allowAddresses" is no IP address or range, such as 10.1.0.0/16`
  if (proxy !== undefined && !/^https?:$/.test(URL.parse(proxy)?.protocol ?? ''))
    return '"proxy" must be an http or https URL'
  if (resolve !== undefined && typeof resolve !== 'function') return '"resolve" must be a function'
  return undefined
}
