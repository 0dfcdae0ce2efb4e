import { execFile } from 'node:child_process'
import {
  type AutocompleteItem,
  type AutocompleteProvider,
  fuzzyFilter,
} from '@earendil-works/pi-tui'
import type { CommandInfo } from 'taploop/plugins'
import { inline, safe } from './text.ts'

/** A command, as completion and help list it. */
export type Listed = Pick<CommandInfo, 'name' | 'description' | 'argumentHint'>

const freshMs = 5000
const maxFuzzy = 2000

/** The files that are not ignored, and their folders. Of a huge tree, what is found at once. */
async function pathsIn(cwd: string): Promise<string[]> {
  const { rgPath } = await import('@vscode/ripgrep')
  const args = [
    '--no-config',
    '--files',
    '--hidden',
    '--null',
    '--path-separator=/',
    '--glob=!.git',
  ]
  const listing = await new Promise<string>(resolve => {
    execFile(rgPath, args, { cwd, timeout: 2000, maxBuffer: 4_000_000 }, (_, out) => resolve(out))
  })
  const paths = new Set<string>()
  for (const file of listing.split('\0').slice(0, -1)) {
    // Such a name cannot be written as a mention.
    if (safe(file) !== file || /["\n]/.test(file)) continue
    paths.add(file)
    for (const { index } of file.matchAll(/\//g)) paths.add(file.slice(0, index + 1))
  }
  return [...paths].sort((a, b) => a.length - b.length || (a < b ? -1 : 1))
}

function matching(paths: readonly string[], typed: string): string[] {
  const wanted = typed.toLowerCase()
  const holding = paths.filter(path => path.toLowerCase().includes(wanted))
  if (holding.length === 0) return fuzzyFilter(paths.slice(0, maxFuzzy), typed, path => path)
  const starts = (path: string): boolean => `/${path.toLowerCase()}`.includes(`/${wanted}`)
  return [...holding.filter(starts), ...holding.filter(path => !starts(path))]
}

/** The command or mention that ends at the cursor. */
function wordAt(lines: readonly string[], row: number, column: number): string | undefined {
  const before = lines[row]?.slice(0, column) ?? ''
  if (row === 0 && /^\/[^\s/]*$/.test(before)) return before
  return /(?<=^|\s)@(?:"[^"]*|[^\s"]*)$/.exec(before)?.[0]
}

/** Completes `/commands` and `@files`. */
export function completion(
  cwd: string,
  commands: () => Promise<readonly Listed[]>,
): AutocompleteProvider {
  let listed: { readonly time: number; readonly paths: Promise<string[]> } | undefined

  async function itemsFor(word: string): Promise<AutocompleteItem[]> {
    if (word.startsWith('/'))
      return fuzzyFilter([...(await commands())], word.slice(1), ({ name }) => name).map(
        ({ name, description }) => ({
          value: `/${inline(name)}`,
          label: `/${inline(name)}`,
          description: inline(description),
        }),
      )
    if (!listed || Date.now() - listed.time > freshMs)
      listed = { time: Date.now(), paths: pathsIn(cwd) }
    return matching(await listed.paths, word.replace(/^@"?/, ''))
      .slice(0, 50)
      .map(path => ({ value: /\s/.test(path) ? `@"${path}"` : `@${path}`, label: path }))
  }

  return {
    async getSuggestions(lines, row, column) {
      const prefix = wordAt(lines, row, column)
      // The editor would take a rejection for a crash, and typing matters more than a list.
      return prefix ? { prefix, items: await itemsFor(prefix).catch(() => []) } : null
    },
    applyCompletion(lines, cursorLine, cursorCol, { value }, prefix) {
      // Typing may have run ahead of the list.
      if (wordAt(lines, cursorLine, cursorCol) !== prefix) return { lines, cursorLine, cursorCol }
      const line = lines[cursorLine] ?? ''
      const start =
        line.slice(0, cursorCol - prefix.length) + value + (value.endsWith('/') ? '' : ' ')
      return {
        lines: lines.with(cursorLine, start + line.slice(cursorCol)),
        cursorLine,
        cursorCol: start.length,
      }
    },
  }
}
