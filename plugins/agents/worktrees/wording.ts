import { type AgentWorktree, clip } from 'taploop/kit'
import { type Change, isEmpty, type Work } from './changes.ts'
import type { Merge } from './merge.ts'

const maxLines = 50

/** No name can end a line or a note. */
const quoted = (path: string): string => JSON.stringify(path).replaceAll('<', '\\u003c')

function list(lines: readonly string[]): string {
  const more = lines.length - maxLines
  return [...lines.slice(0, maxLines), ...(more > 0 ? [`(and ${more} more)`] : [])].join('\n')
}

const changeLine = ({ path, base, theirs }: Change): string =>
  `${base ? (theirs ? 'changed' : 'deleted') : 'added'} ${quoted(path)}`

/** What an isolated sub-agent is told. */
export function instructionsFor({ top, project }: AgentWorktree): string {
  return (
    `You work in a git work tree of your own, ${top}: a copy of the project ${project} without the files that git ignores, so dependencies may need installing. ` +
    'Where the task names a path in the project, use the same path in your work tree. Your changes are merged later, and need no commit. ' +
    'If the user had uncommitted work, it is the last commit here: keep it. Do not use git stash, which all work trees share.'
  )
}

/** What the main agent is told when one has ended. */
export function outcomeOf({ name, top }: AgentWorktree, work: Work): string {
  if (isEmpty(work)) return '\n\nIts work tree holds nothing to merge.'
  const { changes, others } = work
  const lines = ['\n']
  if (changes.length > 0)
    lines.push(
      `Its changes are not in the project until you call Merge with worktree "${name}":`,
      list(changes.map(changeLine)),
    )
  if (others.length > 0)
    lines.push(
      `No merge carries these, such as files that git ignores. They stay in ${top}:`,
      list(others.map(quoted)),
    )
  return lines.join('\n')
}

/** What a tree holds, in a few words. */
export function summaryOf({ changes: { length }, others }: Work): string {
  if (length > 0) return `${length} ${length === 1 ? 'file is' : 'files are'} not merged`
  return others.length > 0
    ? 'it holds only what no merge carries, such as files that git ignores'
    : 'nothing is left to merge'
}

/** What a merge has done, or with `wouldBe`, what it would. */
export function reportOf({ files, left }: Merge, top: string, wouldBe = false): string {
  const clean = files.filter(({ hasMarkers }) => !hasMarkers)
  const marked = files.filter(({ hasMarkers }) => hasMarkers)
  const conflicts = marked.map(
    ({ path, after }) => `${quoted(path)}\n${conflictsIn(String(after))}`,
  )
  const parts = [
    marked.length > 0 &&
      (wouldBe
        ? `Would conflict:\n${list(marked.map(changeLine))}`
        : `CONFLICTS in ${marked.map(({ path }) => quoted(path)).join(', ')}. Both versions are now there, between markers. Edit each to resolve it:\n${clip(conflicts.join('\n'), 10_000)}`),
    left.length > 0 &&
      `NOT merged. The project keeps its version, and the other stays in ${top}:\n${list(left.map(({ path, why }) => `${quoted(path)}: ${why}`))}`,
    clean.length > 0 && `${wouldBe ? 'Would merge' : 'Merged'}:\n${list(clean.map(changeLine))}`,
  ]
  return parts.filter(Boolean).join('\n\n') || 'Nothing is left to merge.'
}

function conflictsIn(text: string): string {
  const shown: string[] = []
  let isInside = false
  for (const [at, line] of text.split('\n').entries()) {
    isInside ||= line.startsWith('<<<<<<< project')
    if (isInside) shown.push(`${at + 1}\t${line}`)
    isInside &&= !line.startsWith('>>>>>>> ')
  }
  return clip(shown.join('\n'), 3000)
}
