import { constants } from 'node:fs'
import { join } from 'node:path'
import { TaploopError } from 'taploop'
import { withDeadline } from 'taploop/kit'
import { fs, replaceFile, systemCode } from 'taploop/kit/workspace'
import { oneLine } from '../../common/wording/index.ts'
import { sha256 } from '../checks.ts'
import type { ChannelFailure, IncomingFile } from '../types.ts'
import { backOff, pause } from '../waits.ts'
import type { Chat } from './chat.ts'
import type { Input } from './state.ts'

/** In the tenant's root. */
const folder = 'chat-files'
/** Telegram gives a bot nothing larger. */
const maxBytes = 20_000_000
/** As many as a message may mention by default, and as an album holds. */
const maxFiles = 10
const downloadMs = 120_000
const maxTries = 3
/** Nothing marks the end of an album, so it is taken as whole after this long without a part. */
const albumMs = 1000

/** A file's name, fit to show. */
export const nameOf = ({ name }: IncomingFile): string => oneLine(name, 100)

const refusal = (message: string): TaploopError => new TaploopError('invalid_input', message)
const tooLarge = (file: IncomingFile): TaploopError =>
  refusal(
    `${nameOf(file)} is larger than ${maxBytes / 1e6} MB, the most that a file may have here.`,
  )

/** Puts an input's files in the tenant's root, and notes their paths. A `/stop` ends it early. */
export async function saveFiles(chat: Chat, input: Input): Promise<void> {
  const work = new AbortController()
  const { signal } = work
  const end = (): void => work.abort()
  chat.until(() => signal.aborted || input.stopped).then(end, end)
  try {
    for (let count = 0; input.album && count !== input.files?.length; ) {
      count = input.files?.length ?? 0
      await pause(albumMs, signal)
    }
    input.album = undefined
    const { files = [] } = input
    if (files.length > maxFiles) throw refusal(`A message may have at most ${maxFiles} files.`)
    const large = files.find(({ size = 0 }) => size > maxBytes)
    if (large) throw tooLarge(large)
    const root = await chat.asTenant((_api, { tenant }) => chat.services.rootOf(tenant))
    const paths: string[] = []
    for (const [index, file] of files.entries()) {
      // With this prefix, a second try replaces the first, and no name is one that gives instructions.
      const prefix = sha256(chat.path, `${input.id} ${index}`).slice(0, 8)
      const name = [...file.name.replace(/[^\p{L}\p{M}\p{N}.-]+/gu, '_')].slice(-60).join('')
      await write(root, `${prefix}-${name}`, await download(chat, file, signal))
      paths.push(`${folder}/${prefix}-${name}`)
    }
    input.paths = paths
  } catch (error) {
    if (!input.stopped) throw error
  } finally {
    end()
  }
}

async function download(chat: Chat, file: IncomingFile, outer: AbortSignal): Promise<Buffer> {
  const { runner } = chat
  const read = async (signal: AbortSignal): Promise<Buffer | undefined> => {
    const chunks: Uint8Array[] = []
    let size = 0
    for await (const chunk of (await runner.entry.channel.download?.(file, signal)) ?? []) {
      size += chunk.length
      if (size > maxBytes) return undefined
      chunks.push(chunk)
    }
    return Buffer.concat(chunks)
  }
  for (let tries = 1; ; tries++) {
    try {
      const late = new Error('The download took too long.')
      const bytes = await withDeadline(downloadMs, late, outer, read)
      if (!bytes) break
      return bytes
    } catch (error) {
      outer.throwIfAborted()
      const { permanent, retryMs = backOff(tries) } = (error ?? {}) as ChannelFailure
      runner.log('warning', 'download.failed', { user: chat.user, problem: runner.explain(error) })
      if (permanent || tries === maxTries)
        throw refusal(
          `${nameOf(file)} could not be downloaded. Send it again, or tell the operator.`,
        )
      await pause(retryMs, outer)
    }
  }
  throw tooLarge(file)
}

/**
 * The tenant's commands can make the folder a link at any moment, so it is held while it is written
 * to. Only Linux can do that, and only there is a tenant with commands confined.
 */
async function write(root: string, name: string, bytes: Buffer): Promise<void> {
  const path = join(root, folder)
  await fs.mkdir(path).catch(error => {
    if (systemCode(error) !== 'EEXIST') throw error
  })
  if (!(await fs.lstat(path)).isDirectory())
    throw refusal(`Files are saved in ${folder}, which is a file or a link. Have it removed first.`)
  if (process.platform !== 'linux') return replaceFile(join(path, name), bytes)
  const held = await fs.open(path, constants.O_DIRECTORY | constants.O_NOFOLLOW)
  await replaceFile(join(held.at, name), bytes).finally(() => held.close())
}
