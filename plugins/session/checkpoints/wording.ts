import type { FileDiff, RewindConflict, RewindGap, RewindOutcome } from 'taploop/kit'

const conflicts: Readonly<Record<RewindConflict['reason'], string>> = {
  changed: 'holds a change that was made by a person, a command or another session',
  uncertain: 'was written by a command that did more, so it may hold work that is nowhere else',
  later_turn: 'was changed again in a later turn',
  link: 'was reached by a path that now leads elsewhere',
  other_folder: 'was changed while the session was in another folder',
}

const gaps: Readonly<Record<RewindGap['kind'], string>> = {
  too_large: 'is left as it is, since it is or was too large to keep',
  no_room: "is left as it is, since the session's room for checkpoints was used up",
  not_a_file: 'is left as it is, since it is or was no regular file',
  unreadable: 'is left as it is, since it could not be read',
  link: 'is left as it is, since links are neither changed nor followed',
  git: "is left as it is, since it is one of git's own files",
  secret: 'is left as it is, since a secret is kept only until the session closes',
  mode: 'is created anew, without any special owner or ACL that it had',
  command: 'is a command that ran, and may have changed other files',
  mcp: 'is an MCP tool that was called',
  tool: 'is a tool that ran, and does not say what it does',
  task: 'is a background task that is still running',
}

/** Why a file has no diff. */
export const noDiff: Readonly<Record<NonNullable<FileDiff['omitted']>, string>> = {
  too_large: 'too large to keep',
  no_room: 'no room to keep it',
  not_a_file: 'no regular file',
  unreadable: 'not readable',
  link: 'a link',
  git: "one of git's own files",
  secret: 'may hold secrets',
  binary: 'binary',
  unfinished: 'the call has not ended',
}

/** A name or a command on one line, and plainly data. */
export const quoted = (text: string): string => JSON.stringify(text)

/** A conflict with its message. */
export function conflictOf(path: string, reason: RewindConflict['reason']): RewindConflict {
  return { path, reason, message: `${quoted(path)} ${conflicts[reason]}.` }
}

/** Each gap once, with its message. */
export function explained(all: readonly RewindGap[]): RewindOutcome['cannotUndo'] {
  const told = all.map(gap => ({ ...gap, message: `${quoted(gap.subject)} ${gaps[gap.kind]}.` }))
  return [...new Map(told.map(gap => [gap.message, gap])).values()]
}

/** The first lines of a list, and how many more there are. */
export function listed(lines: readonly string[], most = 50): string[] {
  const more = lines.length - most
  return more > 0 ? [...lines.slice(0, most), `and ${more} more`] : [...lines]
}

/** Tells the model of files that went back while its conversation did not. */
export function noteOf({ files }: RewindOutcome): string {
  const lines = files.map(
    ({ path, action }) => `${action === 'remove' ? 'removed' : 'restored'} ${quoted(path)}`,
  )
  const lead = 'The user took these files back to an earlier state. Read one before you rely on it.'
  return [lead, ...listed(lines)].join('\n')
}
