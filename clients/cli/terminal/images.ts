import { execFile } from 'node:child_process'
import { readFileSync, statSync } from 'node:fs'
import { homedir } from 'node:os'
import { extname, isAbsolute } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import type { ImagePart } from 'taploop'

/** The most that the engine scales down. */
const maxBytes = 50_000_000
const imageName = /\.(png|jpe?g|gif|webp)$/i
const shellWord = /(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])+/g

/** The programs that print the clipboard's picture, and how they spell its bytes. */
const readers: Readonly<Record<string, readonly (readonly string[])[]>> = {
  darwin: [['osascript', '-e', 'the clipboard as «class PNGf»']],
  win32: [
    [
      'powershell',
      '-NoProfile',
      '-Command',
      "$m = [IO.MemoryStream]::new(); (Get-Clipboard -Format Image).Save($m, 'png'); 'PNGf' + [BitConverter]::ToString($m.ToArray()).Replace('-', '')",
    ],
  ],
  linux: [
    ['wl-paste', '--type', 'image/png'],
    ['xclip', '-selection', 'clipboard', '-target', 'image/png', '-out'],
  ],
}

/** The picture in this machine's clipboard. */
export async function clipboardImage(): Promise<ImagePart> {
  const missing: string[] = []
  const programs = readers[process.platform] ?? readers.linux ?? []
  for (const [program = '', ...args] of programs) {
    const options = { encoding: 'buffer', timeout: 10_000, maxBuffer: 2 * maxBytes } as const
    const printed = await promisify(execFile)(program, args, options).catch(error => {
      if (error.code === 'ENOENT') missing.push(program)
    })
    const hex = /^(?:«data )?PNGf(\w*)/.exec(printed?.stdout.toString() ?? '')?.[1]
    const bytes = hex ? Buffer.from(hex, 'hex') : printed?.stdout
    if (bytes?.toString('latin1', 1, 4) === 'PNG')
      return { type: 'image', mediaType: 'image/png', data: bytes.toString('base64') }
  }
  throw new Error(
    missing.length < programs.length
      ? 'The clipboard holds no image.'
      : `Pasting an image needs ${missing.join(' or ')}. Or drop its file here, or name it with @.`,
  )
}

/** The images that a paste names, if it is nothing but their paths, as dropping files types them. */
export function droppedImages(pasted: string): ImagePart[] {
  if (pasted.length > 10_000) return []
  const words = pasted.match(shellWord) ?? []
  const escapes =
    process.platform === 'win32' ? /'([^']*)'|"([^"]*)"|($)/g : /'([^']*)'|"([^"]*)"|\\(.)/g
  const unquoted = words.map(word => word.replace(escapes, '$1$2$3'))
  const paths = [[pasted.trim()], unquoted]
    .map(names => names.map(imagePath))
    .find(all => all.every(path => path !== undefined))
  return (paths ?? []).map(path => {
    if (statSync(path).size > maxBytes) throw new Error(`${path} is over 50 MB, and not attached.`)
    const mediaType = `image/${extname(path).slice(1).toLowerCase().replace('jpg', 'jpeg')}`
    return { type: 'image', mediaType, data: readFileSync(path, 'base64') }
  })
}

function imagePath(name: string): string | undefined {
  try {
    const path = name.startsWith('file:///')
      ? fileURLToPath(name)
      : name.replace(/^~(?=\/)/, homedir)
    // Merely looking up a Windows network path sends it credentials.
    const isLocal = isAbsolute(path) && !/^[\\/]{2}/.test(path)
    return isLocal && imageName.test(path) && statSync(path).isFile() ? path : undefined
  } catch {
    return undefined
  }
}
