import {
  type AutocompleteItem,
  type AutocompleteProvider,
  fuzzyFilter,
} from '@earendil-works/pi-tui'
import type { Session } from 'taploop'
import type { CommandInfo } from 'taploop/plugins'
import { inline } from './text.ts'

/** A command, as completion and help list it. */
export type Listed = Pick<CommandInfo, 'name' | 'description' | 'argumentHint'>

/** The command or mention that ends at the cursor. */
function wordAt(lines: readonly string[], row: number, column: number): string | undefined {
  const before = lines[row]?.slice(0, column) ?? ''
  if (row === 0 && /^\/[^\s/]*$/.test(before)) return before
  return /(?<=^|\s)@(?:"[^"]*|[^\s"]*)$/.exec(before)?.[0]
}

/** Completes `/commands` and `@files`. */
export function completion(
  session: Pick<Session, 'call'>,
  commands: () => Promise<readonly Listed[]>,
): AutocompleteProvider {
  async function itemsFor(word: string): Promise<AutocompleteItem[]> {
    if (word.startsWith('/'))
      return fuzzyFilter([...(await commands())], word.slice(1), ({ name }) => name).map(
        ({ name, description }) => ({
          value: `/${inline(name)}`,
          label: `/${inline(name)}`,
          description: inline(description),
        }),
      )
    const { paths, incomplete } = await session.call('path.complete', {
      text: word.replace(/^@"?/, ''),
    })
    const items = paths.map(path => ({
      value: /\s/.test(path) ? `@"${path}"` : `@${path}`,
      label: inline(path),
    }))
    // With no value, so that the editor does not take it for the best match.
    return incomplete ? [...items, { value: '', label: '… not all files were searched' }] : items
  }

  return {
    async getSuggestions(lines, row, column) {
      const prefix = wordAt(lines, row, column)
      // The editor would take a rejection for a crash, and typing matters more than a list.
      return prefix ? { prefix, items: await itemsFor(prefix).catch(() => []) } : null
    },
    applyCompletion(lines, cursorLine, cursorCol, { value }, prefix) {
      // Typing may have run ahead of the list.
      if (value === '' || wordAt(lines, cursorLine, cursorCol) !== prefix)
        return { lines, cursorLine, cursorCol }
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
