import type { ToolCallContent } from '@agentclientprotocol/sdk'
import { applyPatch, parsePatch, type StructuredPatchHunk } from 'diff'
import { isAbridged } from '../../common/wording/index.ts'

/** A change to a file, as an editor shows it. */
export interface Change {
  readonly content: ToolCallContent[]
  /** The first line that differs. */
  readonly line: number
}

/**
 * The old and new text behind a unified diff: of the whole file if `original` is what the diff was
 * made from, and else of each hunk. `undefined` if the diff is empty, or too long to have come whole.
 */
export function changeOf(path: string, diff: string, original?: string): Change | undefined {
  if (isAbridged(diff)) return undefined
  const patch = parsed(diff)
  const [first] = patch?.hunks ?? []
  if (!patch || !first) return undefined
  const line = Math.max(1, first.newStart + first.lines.findIndex(row => row[0] !== ' '))
  const block = (oldText: string | null, newText: string): ToolCallContent => ({
    type: 'diff',
    path,
    oldText,
    newText,
  })
  if (patch.oldFileName === '/dev/null') return { line, content: [block(null, side(first, '-'))] }
  if (original !== undefined) {
    const changed = applyPatch(original, patch, { autoConvertLineEndings: false })
    if (changed !== false) return { line, content: [block(original, changed)] }
  }
  return { line, content: patch.hunks.map(hunk => block(side(hunk, '+'), side(hunk, '-'))) }
}

/** A plugin may have rewritten the diff, or have put something else under that name. */
function parsed(diff: string): ReturnType<typeof parsePatch>[number] | undefined {
  try {
    return parsePatch(diff)[0]
  } catch {
    return undefined
  }
}

/** A hunk's text without the lines that have this sign. */
function side({ lines }: StructuredPatchHunk, without: '+' | '-'): string {
  return lines
    .map((row, index) => {
      if (row[0] === without || row[0] === '\\') return ''
      return row.slice(1) + (lines[index + 1]?.[0] === '\\' ? '' : '\n')
    })
    .join('')
}
