import { useState } from 'preact/hooks'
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

const foldedLines = 200

/** A diff of what is done already. A long one is drawn whole only when the person asks. */
export function FoldedDiff({ diff }: { readonly diff: string }) {
  const [isWhole, setWhole] = useState(false)
  const start = diff.split('\n', foldedLines + 1)
  if (isWhole || start.length <= foldedLines) return <Diff diff={diff} />
  return (
    <>
      <Diff diff={start.slice(0, -1).join('\n')} />
      <button type="button" class="tl-quiet tl-rest" onClick={() => setWhole(true)}>
        Show the rest
      </button>
    </>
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
