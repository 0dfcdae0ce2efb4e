import type { Agent } from 'node:http'
import { defaultHttpInstance } from '@larksuiteoapi/node-sdk'
import { openRoute, proxyFor } from 'taploop/kit'

/** The agent of the proxy that this process's variables choose for a URL, if they choose one. */
export async function proxyAgent(url: string, way?: 'tunnel'): Promise<Agent | undefined> {
  const proxy = proxyFor(url, process.env)
  // A WebSocket needs a tunnel, which is what any `https` URL gets.
  const target = new URL(way ? url.replace(/^http:/, 'https:') : url)
  return proxy ? (await openRoute(target, { proxy })).agent : undefined
}

let isRouted = false

/** The SDK's HTTP client would read the variables by rules of its own. */
export function routeRequests(): void {
  if (isRouted) return
  isRouted = true
  defaultHttpInstance.interceptors.request.use(async config => {
    const agent = await proxyAgent(defaultHttpInstance.getUri(config))
    return Object.assign(config, { proxy: false }, agent && { httpAgent: agent, httpsAgent: agent })
  })
}
