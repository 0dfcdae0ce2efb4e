import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import type { Agent, IncomingMessage } from 'node:http'
import { messageOf, TaploopError } from 'taploop'
import { proxyFor } from 'taploop/plugins'
import type { Job } from '../types.ts'
import { redact } from './credentials.ts'
import { limits, tooLarge } from './limits.ts'

const idleTimeoutMs = 30_000
const maxRedirects = 10

/** The bytes at an `http:`, `https:` or `file:` URL. */
export async function download(
  url: string,
  job: Job,
  maxBytes: number = limits.download,
): Promise<Buffer> {
  job.signal.throwIfAborted()
  const target = URL.parse(url)
  if (!target || !/^(https?|file):$/.test(target.protocol))
    throw new TaploopError('invalid_source', 'A download needs a valid https, http or file URL.')
  const shown = redact(target.href)
  const stop = new AbortController()
  const signal = AbortSignal.any([job.signal, stop.signal])
  const timer = setTimeout(() => stop.abort(), idleTimeoutMs)
  try {
    const { body, totalBytes } = await (target.protocol === 'file:' ? read : get)(target, {
      ...job,
      signal,
    })
    if (totalBytes && totalBytes > maxBytes) throw tooLarge(shown, maxBytes)
    return await collect(body, shown, maxBytes, bytes => {
      timer.refresh()
      job.onProgress({ stage: 'download', message: `Downloading ${shown}`, bytes, totalBytes })
    })
  } catch (error) {
    job.signal.throwIfAborted()
    if (error instanceof TaploopError) throw error
    if (stop.signal.aborted)
      throw new TaploopError('timeout', `${shown} sent nothing for 30 seconds. Try again later.`)
    const { code } = error as NodeJS.ErrnoException
    if (code === 'ENOENT' || code === 'ENOTDIR') throw notFound(shown)
    throw failed(shown, redact(messageOf(error)) || `${code}`)
  } finally {
    clearTimeout(timer)
    stop.abort()
  }
}

/** Gathers a stream, and gives up as soon as it is too large. */
export async function collect(
  body: AsyncIterable<Buffer | string>,
  what: string,
  maxBytes: number,
  onBytes: (bytes: number) => void,
): Promise<Buffer> {
  const chunks: Buffer[] = []
  let bytes = 0
  for await (const chunk of body) {
    bytes += chunk.length
    if (bytes > maxBytes) throw tooLarge(what, maxBytes)
    chunks.push(chunk as Buffer)
    onBytes(bytes)
  }
  return Buffer.concat(chunks)
}

interface Opened {
  readonly body: AsyncIterable<Buffer>
  readonly totalBytes?: number
}

async function read(url: URL, { signal }: Job): Promise<Opened> {
  const info = await stat(url)
  if (!info.isFile()) throw new Error('it is not a file')
  return { body: createReadStream(url, { signal }), totalBytes: info.size }
}

async function get(first: URL, job: Job): Promise<Opened> {
  const shown = redact(first.href)
  for (let url = first, redirects = 0; redirects <= maxRedirects; redirects++) {
    const body = await request(url, job)
    const { statusCode: status = 0, headers } = body
    if (status === 200) return { body, totalBytes: Number(headers['content-length']) || undefined }
    body.destroy()
    if (status === 404 || status === 410) throw notFound(shown)
    if (status < 300 || status > 308 || !headers.location) throw failed(shown, `HTTP ${status}`)
    url = redirected(url, headers.location)
  }
  throw failed(shown, `more than ${maxRedirects} redirects`)
}

/** Where a redirect leads, unless that is off the web or less secure. */
export function redirected(from: URL, location: string): URL {
  const to = new URL(location, from)
  if (to.protocol === 'https:' || to.protocol === from.protocol) return to
  throw new TaploopError(
    'unsafe_redirect',
    `${redact(from.href)} redirects to ${redact(to.href)}, which is less safe and is not followed.`,
  )
}

async function request(url: URL, { env = {}, signal }: Job): Promise<IncomingMessage> {
  const secure = url.protocol === 'https:'
  const http = secure ? await import('node:https') : await import('node:http')
  const proxy = proxyFor(url.href, env)
  let agent: Agent | false = false
  if (proxy && secure) {
    agent = new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, { signal })
  } else if (proxy) {
    agent = new (await import('http-proxy-agent')).HttpProxyAgent(proxy, { signal })
  }
  const headers = { 'user-agent': 'taploop' }
  return new Promise((resolve, reject) => {
    http.get(url, { agent, signal, headers }, resolve).on('error', reject)
  })
}

function notFound(shown: string): TaploopError {
  return new TaploopError('not_found', `There is nothing at ${shown}. Check the address.`)
}

function failed(shown: string, reason: string): TaploopError {
  return new TaploopError(
    'download_failed',
    `Could not download ${shown} (${reason}). Check the address and your access to it.`,
  )
}
