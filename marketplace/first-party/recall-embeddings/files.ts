import { mkdir, readFile } from 'node:fs/promises'
import { dirname, isAbsolute, join } from 'node:path'
import { followRedirects, httpRequest, proxyFor, readUpTo } from 'taploop/kit'
import { replaceFile } from 'taploop/plugins'

/** Where a model comes from. */
export interface Origin {
  /** Its name on the hub, or the absolute path of its folder. */
  readonly model: string
  readonly hub: string
  /** Where downloads are kept. Without it, they are not. */
  readonly folder: string | undefined
  readonly proxies: Readonly<Record<string, string>>
}

const maxBytes = 500e6
const downloadMs = 5 * 60_000

/** One file of a model. It is downloaded if it is not on this machine yet. */
export async function modelFile(name: string, origin: Origin, stop: AbortSignal): Promise<Buffer> {
  const { model, hub, folder, proxies } = origin
  if (isAbsolute(model)) return readFile(join(model, name))
  const path = folder && join(folder, model, name)
  const kept = path && (await readFile(path).catch(() => undefined))
  if (kept) return kept

  const signal = AbortSignal.any([stop, AbortSignal.timeout(downloadMs)])
  const first = new URL(`${hub.replace(/\/$/, '')}/${model}/resolve/main/${name}`)
  const response = await followRedirects(first, url =>
    httpRequest(url, { proxy: proxyFor(url.href, proxies), connectTimeoutMs: 10_000, signal }),
  )
  if (response.statusCode !== 200) {
    response.destroy()
    throw new Error(`${first.host} answered ${response.statusCode} for ${name}.`)
  }
  const bytes = await readUpTo(response, maxBytes).finally(() => response.destroy())
  if (!bytes) throw new Error(`${name} is larger than ${maxBytes / 1e6} MB.`)
  if (path) {
    await mkdir(dirname(path), { recursive: true })
    await replaceFile(path, bytes)
  }
  return bytes
}
