import {
  configurable,
  defineSessionValue,
  HostProxy,
  Permissions,
  refuseOptions,
  sessionProxy,
  Tools,
  Workspace,
} from 'taploop/kit'
import { isRange, properties, type WebFetchOptions } from './options.ts'
import { webFetchTool } from './tool.ts'

export type { WebFetchOptions } from './options.ts'

const proxies = defineSessionValue<Readonly<Record<string, string>>>()

/** The tool `WebFetch`: a public page as Markdown. */
export const webFetch = configurable<WebFetchOptions>({
  name: 'web-fetch',
  properties,
  create: options => ({
    // It changes nothing here, but a URL can carry data out, so it must have a gate.
    needs: [Tools, Permissions],
    uses: [Workspace, HostProxy],
    tools: [webFetchTool(options, agent => proxies.of(agent))],

    apply({ agent, optional }) {
      proxies.set(agent, sessionProxy(optional))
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
