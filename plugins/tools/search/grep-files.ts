import { isUnreachable, yieldThread } from 'taploop/kit'
import { bufferOf, isUtf16 } from 'taploop/kit/tools'
import { orSkip } from './list-files.ts'
import { aroundMatches, preview } from './long-lines.ts'
import { compileRegex, type Matches, type Regex } from './match-lines.ts'
import type { Hit } from './ripgrep.ts'
import { type Query, type Search, walk } from './walk.ts'

/** What to print of each file that matches. */
export interface Printing {
  readonly mode: 'content' | 'files_with_matches' | 'count'
  readonly before: number
  readonly after: number
}

const maxFileBytes = 64_000_000
const readAtOnce = 25
/** Larger files are read one at a time, so that a folder of them does not fill the memory. */
const smallFileBytes = 1_000_000
/** ripgrep takes a file for binary at the first block of this size that has a NUL. */
const blockBytes = 65_536
const utf8 = new TextDecoder()

/** The hits that ripgrep would print, for a workspace without it. No hidden file is ever read. */
export async function* grepFiles(
  search: Search,
  query: Query,
  regex: Regex,
  { mode, before, after }: Printing,
): AsyncGenerator<Hit> {
  const match = await compileRegex(regex, search.signal)
  const { workspace } = search
  const readSmall = (path: string): Promise<Uint8Array | undefined> =>
    workspace.read(path, smallFileBytes).catch(error => {
      if (isUnreachable(error)) throw error
      return undefined
    })

  async function* hitsIn(texts: ReadonlyMap<string, string>): AsyncGenerator<Hit> {
    const most = mode === 'files_with_matches' ? 1 : Infinity
    const all = await match([...texts.values()], most, mode === 'content')
    for (const [path, text] of texts) {
      const found = all.shift()
      if (!found?.count) continue
      if (mode !== 'content') yield { path, rest: String(found.count) }
      else
        for (const rest of numbered(await linesOf(text), found, before, after)) yield { path, rest }
    }
  }

  for await (const files of walk(search, query))
    while (files.length > 0) {
      const paths = files.splice(0, readAtOnce).map(({ path }) => path)
      const small = await Promise.all(paths.map(readSmall))
      const texts = new Map<string, string>()
      for (const [index, path] of paths.entries()) {
        const bytes = small[index] ?? (await orSkip(search, workspace.read(path, maxFileBytes)))
        await yieldThread()
        texts.set(path, textOf(bytes ?? new Uint8Array(), path === query.root))
        if (small[index] && index + 1 < paths.length) continue
        yield* hitsIn(texts)
        texts.clear()
      }
    }
}

/** A binary file is searched only if it was asked for by name. */
function textOf(bytes: Uint8Array, isNamed: boolean): string {
  if (isUtf16(bufferOf(bytes)))
    return new TextDecoder(bytes[0] === 0xff ? 'utf-16le' : 'utf-16be').decode(bytes)
  const nul = isNamed ? -1 : bytes.indexOf(0)
  return utf8.decode(nul < 0 ? bytes : bytes.subarray(0, nul - (nul % blockBytes)))
}

async function linesOf(text: string): Promise<string[]> {
  const lines: string[] = []
  for (let begin = 0; begin < text.length; await yieldThread()) {
    const end = text.indexOf('\n', begin + blockBytes) + 1 || text.length
    for (const line of text.slice(begin, end).split(/\r?\n/)) lines.push(line)
    if (text[end - 1] === '\n') lines.pop()
    begin = end
  }
  return lines
}

/** `7:text` for a line that matches, and `8-text` for one around it. */
function* numbered(
  lines: readonly string[],
  { lines: matching, starts }: Matches,
  before: number,
  after: number,
): Generator<string> {
  const isMatch = new Set(matching)
  let next = 0
  for (const at of matching)
    for (next = Math.max(next, at - before); next <= at + after && next < lines.length; next++) {
      const line = lines[next] as string
      if (isMatch.has(next)) yield `${next + 1}:${aroundMatches(line, starts.get(next))}`
      else yield `${next + 1}-${preview(line)}`
    }
}
