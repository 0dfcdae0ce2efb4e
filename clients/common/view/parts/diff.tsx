import { type DiffCounts, diffLines } from '../../wording/index.ts'
import { Escaped } from './escaped.tsx'

const signs = { added: '+', removed: '−', same: ' ', gap: ' ' }

export function Diff({ diff }: { readonly diff: string }) {
  return (
    <div class="tl-diff">
      {diffLines(diff).map(({ kind, number, text }) => (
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
export function Counts({ counts }: { readonly counts: DiffCounts }) {
  return (
    <span class="tl-counts">
      {counts.map(({ kind, count }) => (
        <span class={`tl-count-${kind}`}>{signs[kind] + count}</span>
      ))}
    </span>
  )
}
