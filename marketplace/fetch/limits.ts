import { TaploopError } from 'taploop'

/** The most that one package may be. */
export const limits = { download: 50e6, unpacked: 200e6, files: 20_000, depth: 32 } as const

/** The refusal of something that is past a limit in bytes. */
export function tooLarge(what: string, maxBytes: number): TaploopError {
  const size = maxBytes < 1e6 ? `${maxBytes} bytes` : `${maxBytes / 1e6} MB`
  return new TaploopError('too_large', `${what} is larger than the limit of ${size}.`)
}

/** Counts a package's entries as they come, and throws at the first that is past a limit. */
export function sizeCounter(): (path: string, type: string, size?: number) => void {
  const counts = { files: 0, folders: 0 }
  let bytes = 0
  return (path, type, size = 0) => {
    const kind = type === 'folder' ? 'folders' : 'files'
    bytes += size
    if (bytes > limits.unpacked) throw tooLarge('The unpacked package', limits.unpacked)
    if (++counts[kind] > limits.files)
      throw new TaploopError('too_large', `The package has more than the limit of 20,000 ${kind}.`)
    if (path.split('/').length - (kind === 'files' ? 1 : 0) > limits.depth)
      throw new TaploopError('too_large', `${quoted(path)} is more than 32 folders deep.`)
  }
}

/** A stranger's text, fit for a message. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text)
}
