import { createHash } from 'node:crypto'
import { createReadStream, createWriteStream } from 'node:fs'
import { readdir, rename, rm, stat } from 'node:fs/promises'
import type { IncomingMessage } from 'node:http'
import { basename, dirname, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { messageOf, TaploopError } from 'taploop'
import { followRedirects, httpRequest, proxyFor, RedirectError, safeRedirect } from 'taploop/kit'
import type { Environment } from './home.ts'
import { type Fetching, makeOnce } from './local-lock.ts'

/** A file at Hugging Face, and its place on this machine. */
export interface HubFile {
  readonly id: string
  readonly url: URL
  readonly path: string
  readonly env: Environment
}

const timeoutMs = 60_000

/** Reads `hf:OWNER/REPO/FILE.gguf`. */
export function hubFile(id: string, folder: string, env: Environment): HubFile {
  const [, repository, file] = /^hf:(\w[\w.-]*\/\w[\w.-]*)((?:\/\w[\w.+-]*)+\.gguf)$/.exec(id) ?? []
  const refuse = (problem: string) => new TaploopError('invalid_model', problem)
  if (!repository || !file) throw refuse(`"${id}" names no file. Use hf:OWNER/REPO/FILE.gguf.`)
  if (/-\d{5}-of-\d{5}\.gguf$/.test(file))
    throw refuse(`${id} is one of several parts. Download them all, and give the first one's path.`)
  const hub = (env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '')
  const url = URL.parse(`${hub}/${repository}/resolve/main${file}`)
  if (!url || !/^https?:$/.test(url.protocol)) throw refuse('HF_ENDPOINT must be an http(s) URL.')
  return { id, url, env, path: join(folder, repository, file) }
}

/** Downloads a file that is missing. It gets its name only once its hash has been checked. */
export function download(file: HubFile, fetching: Fetching): Promise<void> {
  return makeOnce(file.path, fetching, signal =>
    transfer(file, { ...fetching, signal }).catch(error => {
      signal.throwIfAborted()
      if (error instanceof TaploopError) throw error
      if (error instanceof RedirectError) throw failed(file, error.message)
      throw failed(file, `${messageOf(error) || error.code}. Run the command again to go on`)
    }),
  )
}

async function transfer(file: HubFile, { signal, onProgress, announce }: Fetching): Promise<void> {
  const { sha256, totalBytes } = await describe(file, signal)
  const [folder, name] = [dirname(file.path), basename(file.path)]
  // With the hash in its name, the start of one version is never joined to the rest of another.
  const partial = `${file.path}.${sha256.slice(0, 16)}.partial`
  for (const other of await readdir(folder))
    if (other.startsWith(`${name}.`) && other.endsWith('.partial') && other !== basename(partial))
      await rm(join(folder, other))

  let bytes = (await stat(partial).catch(() => undefined))?.size ?? 0
  const megabytes = Math.ceil(totalBytes / 1e6).toLocaleString('en-US')
  announce(`${bytes ? 'Resuming' : 'Downloading'} ${file.id}, ${megabytes} MB, into ${folder}`)
  if (bytes < totalBytes) {
    const body = await open(file, 'GET', signal, bytes ? { range: `bytes=${bytes}-` } : {})
    if (body.statusCode !== 206) bytes = 0
    const target = createWriteStream(partial, { flags: bytes ? 'a' : 'w', flush: true })
    async function* counted(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
      for await (const chunk of chunks) {
        yield chunk
        bytes += chunk.length
        if (bytes > totalBytes) throw new Error('the answer is too long')
        onProgress({ stage: 'download', message: name, bytes, totalBytes })
      }
    }
    await pipeline(body, counted, target, { signal }).catch(error => {
      if (bytes <= totalBytes) throw error
    })
    if (bytes < totalBytes) throw new Error('the answer ended early')
  }

  onProgress({ stage: 'check', message: `Checking ${name}` })
  const hash = createHash('sha256')
  for await (const chunk of createReadStream(partial, { signal })) hash.update(chunk)
  if (bytes === totalBytes && hash.digest('hex') === sha256) return rename(partial, file.path)
  await rm(partial, { force: true })
  throw failed(file, 'it arrived damaged, and was deleted. Run the command again')
}

/** The hub's own answer has the hash. The store that it redirects to has an ETag of another kind. */
async function describe(
  file: HubFile,
  signal: AbortSignal,
): Promise<{ sha256: string; totalBytes: number }> {
  const { headers } = (await open(file, 'HEAD', signal)).resume()
  const sha256 = /\b[0-9a-f]{64}\b/.exec(`${headers['x-linked-etag'] ?? headers.etag}`)?.[0]
  const totalBytes = Number(headers['x-linked-size'] ?? headers['content-length'])
  if (sha256 && totalBytes > 0) return { sha256, totalBytes }
  throw failed(file, `${file.url.host} gives no hash and size for it. Download it yourself`)
}

async function open(
  file: HubFile,
  method: string,
  signal: AbortSignal,
  headers: Record<string, string> = {},
): Promise<IncomingMessage> {
  const token = file.env.HF_TOKEN?.trim()
  const send = (url: URL): Promise<IncomingMessage> => {
    const login = token && url.origin === file.url.origin && { authorization: `Bearer ${token}` }
    return httpRequest(url, {
      method,
      headers: { ...headers, ...login },
      proxy: proxyFor(url.href, file.env),
      connectTimeoutMs: timeoutMs,
      idleTimeoutMs: timeoutMs,
      signal,
    })
  }
  const hasHash = (answer: IncomingMessage) => method === 'HEAD' && answer.headers['x-linked-etag']
  const answer = await followRedirects(file.url, send, (location, from, redirect) =>
    hasHash(redirect) ? undefined : safeRedirect(location, from),
  )
  const { statusCode: status = 0 } = answer
  if (status === 200 || status === 206 || (hasHash(answer) && status < 400)) return answer
  answer.destroy()
  if (status === 401 || status === 403 || status === 404)
    throw failed(file, `HTTP ${status}. Check the name; a gated or private model needs HF_TOKEN`)
  throw new Error(`HTTP ${status}`)
}

function failed({ id }: HubFile, why: string): TaploopError {
  return new TaploopError('download_failed', `Could not download ${id}: ${why}.`)
}
