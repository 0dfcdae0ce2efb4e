import { Escaped } from './escaped.tsx'

interface Row {
  readonly kind: 'added' | 'removed' | 'same' | 'gap'
  readonly number?: number
  readonly text: string
}

const kinds: Readonly<Record<string, Row['kind']>> = { '+': 'added', '-': 'removed', ' ': 'same' }
const signs = { added: '+', removed: '−', same: ' ', gap: ' ' }
const hunkHeader = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@/

/** The lines of one file's diff, less the names at its top. After a cut, numbers are unknown. */
function rowsOf(diff: string): Row[] {
  const lines = diff.replace(/\r?\n$/, '').split(/\r?\n/)
  const first = lines.findIndex(line => hunkHeader.test(line))
  let at: { removed: number; added: number } | undefined
  return lines.slice(Math.max(0, first)).flatMap((line, index): Row[] => {
    const header = hunkHeader.exec(line)
    if (header) {
      at = { removed: Number(header[1]), added: Number(header[2]) }
      return index === 0 ? [] : [{ kind: 'gap', text: '⋯' }]
    }
    const kind = kinds[line.charAt(0)]
    if (!kind) {
      if (!line.startsWith('\\')) at = undefined
      return [{ kind: 'gap', text: line }]
    }
    const number = kind === 'removed' ? at?.removed : at?.added
    if (at && kind !== 'added') at.removed++
    if (at && kind !== 'removed') at.added++
    return [{ kind, number, text: line.slice(1) }]
  })
}

export function Diff({ diff }: { readonly diff: string }) {
  return (
    <div class="tl-diff">
      {rowsOf(diff).map(({ kind, number, text }) => (
        <div class={`tl-line tl-${kind}`}>
          <span class="tl-number" aria-hidden="true">
            {number}
          </span>
          <span class="tl-sign">{signs[kind]}</span>
          <Escaped text={text} />
        </div>
      ))}
    </div>
  )
}

/** How many lines a diff adds and removes. */
export function DiffCounts({ diff }: { readonly diff: string }) {
  const rows = rowsOf(diff)
  return (
    <span class="tl-counts">
      {(['added', 'removed'] as const).map(kind => {
        const { length } = rows.filter(row => row.kind === kind)
        return length > 0 && <span class={`tl-count-${kind}`}>{signs[kind] + length}</span>
      })}
    </span>
  )
}
