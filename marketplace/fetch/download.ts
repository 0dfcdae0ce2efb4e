import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { messageOf, TaploopError } from 'taploop'
import { followRedirects, httpRequest, proxyFor } from 'taploop/kit'
import type { Job } from '../types.ts'
import { redact } from './credentials.ts'
import { limits, tooLarge } from './limits.ts'

const idleTimeoutMs = 30_000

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
    const chunks: Buffer[] = []
    let bytes = 0
    for await (const chunk of body) {
      bytes += chunk.length
      if (bytes > maxBytes) throw tooLarge(shown, maxBytes)
      chunks.push(chunk)
      timer.refresh()
      job.onProgress({ stage: 'download', message: `Downloading ${shown}`, bytes, totalBytes })
    }
    return Buffer.concat(chunks)
  } catch (error) {
    job.signal.throwIfAborted()
    if (error instanceof TaploopError) throw error
    if (stop.signal.aborted)
      throw new TaploopError('timeout', `${shown} sent nothing for 30 seconds. Try again later.`)
    const { code } = error as NodeJS.ErrnoException
    if (code === 'ENOENT' || code === 'ENOTDIR') throw notFound(shown)
    if (code === 'unsafe_redirect')
      throw new TaploopError(code, `${shown} was not downloaded: ${messageOf(error)}.`)
    throw failed(shown, redact(messageOf(error)) || `${code}`)
  } finally {
    clearTimeout(timer)
    stop.abort()
  }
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

async function get(first: URL, { env = {}, signal }: Job): Promise<Opened> {
  const headers = { 'user-agent': 'taploop' }
  const body = await followRedirects(first, url =>
    httpRequest(url, { proxy: proxyFor(url.href, env), headers, signal }),
  )
  const status = body.statusCode
  if (status === 200)
    return { body, totalBytes: Number(body.headers['content-length']) || undefined }
  const shown = redact(first.href)
  throw status === 404 || status === 410 ? notFound(shown) : failed(shown, `HTTP ${status}`)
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
