import { TaploopError, textOf } from 'taploop'
import type { Checkpoint, Command, RewindOutcome, RewindRequest } from 'taploop/kit'
import { clip, head } from 'taploop/kit'
import { below } from 'taploop/kit/permissions'
import { changesOver, listCheckpoints } from './listing.ts'
import { restore } from './restore.ts'
import { type Setup, setups } from './setup.ts'
import { caughtUp } from './watcher.ts'
import { explained, listed, noDiff, quoted, staying } from './wording.ts'

const rewindHint = '[number] [files|conversation|both] [--dry-run] [--force]'
const maxDiffChars = 200_000

/** `/rewind`. */
export const rewindCommand: Command = {
  name: 'rewind',
  description: 'List the checkpoints, or go back to before one.',
  access: args => (args === '' || args.split(/\s+/).includes('--dry-run', 1) ? 'read' : 'use'),
  argumentHint: rewindHint,
  async run(args, agent) {
    const setup = setups.of(agent)
    const all = listCheckpoints(setup)
    if (args === '') return overview(all, setup)
    const [number = '', ...words] = args.split(/\s+/)
    const flags = { force: words.includes('--force'), dryRun: words.includes('--dry-run') }
    const [what = 'both', ...extra] = words.filter(word => !/^--(force|dry-run)$/.test(word))
    if (extra.length > 0 || !(what === 'files' || what === 'conversation' || what === 'both'))
      throw new TaploopError('invalid_input', `Nothing was changed. Use /rewind ${rewindHint}.`)

    const request: RewindRequest = { id: numbered(all, number).id, what, ...flags }
    const outcome = await restore(setup, request, agent)
    const text = report(outcome, request, `checkpoint ${number}`, setup)
    if (outcome.status !== 'conflict' || flags.dryRun) return text
    throw new TaploopError('rewind_conflict', text)
  },
}

/** `/diff`. */
export const diffCommand: Command = {
  name: 'diff',
  description: 'Show the changes to files in this session, or in one turn.',
  access: 'read',
  argumentHint: '[number]',
  async run(args, agent) {
    const setup = setups.of(agent)
    await caughtUp(setup)
    const only = args && numbered(listCheckpoints(setup), args).id
    const turns = setup.timeline.turns.filter(({ id }) => !only || id === only)
    const files = await changesOver(setup, turns)
    const diffs = files.flatMap(({ path, change, diff, omitted, besideTask }) => [
      ...(besideTask
        ? [`${shown(path, setup)} changed beside a background task, perhaps by you:`]
        : []),
      diff?.trimEnd() ?? `${change} ${shown(path, setup)} (${omitted && noDiff[omitted]})`,
    ])
    const unseen = turns
      .flatMap(({ gaps }) => gaps)
      .filter(({ kind, recorded }) => kind === 'command' && !recorded)
    return [
      clip(diffs.join('\n'), maxDiffChars) || 'No changes to files were recorded.',
      ...staying(explained(unseen), 10),
    ].join('\n')
  },
}

function numbered(all: readonly Checkpoint[], word: string): Checkpoint {
  const found = all.find(({ number }) => String(number) === word)
  if (found) return found
  const message = `There is no checkpoint ${quoted(head(word, 100))}. /rewind lists their numbers.`
  throw new TaploopError('unknown_checkpoint', message)
}

function shown(path: string, { workspace }: Setup): string {
  return quoted(below(workspace.root, path) ?? path)
}

function overview(all: readonly Checkpoint[], setup: Setup): string {
  if (all.length === 0) return 'There are no checkpoints yet.'
  const lines = all.map(({ number, text, files, rewound, restores }) => {
    const to = all.find(({ id }) => id === restores?.id)?.number
    const title = to
      ? `(back to before ${to})`
      : head(text.replace(/\s+/g, ' '), 60) || '(no input)'
    const names = listed(
      files.map(({ path }) => shown(path, setup)),
      3,
    ).join(', ')
    return `${number}. ${title}${rewound ? ' (rewound)' : ''}${names && `: ${names}`}`
  })
  return [...lines, `Go back to before one with /rewind ${rewindHint}.`].join('\n')
}

function report(
  outcome: RewindOutcome,
  { what, force }: RewindRequest,
  place: string,
  setup: Setup,
): string {
  const { status, files, conflicts, cannotUndo, input = [], undo } = outcome
  const section = (title: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? [title, ...listed(lines).map(line => `  ${line}`)] : []
  const lineOf = ({ path, action }: (typeof files)[number]): string =>
    `${action} ${shown(path, setup)}`
  const subject = what === 'both' ? 'files and the conversation' : what
  const lead = {
    done: undo ? `Took the ${subject} back to before ${place}.` : 'No file was changed.',
    ready: `This would take the ${subject} back to before ${place}.`,
    conflict: 'Nothing was changed. Add --force to go ahead; what it overwrites is kept.',
  }[status]
  const undoNumber = listCheckpoints(setup).find(({ id }) => id === undo)?.number
  const words = status === 'done' ? textOf({ content: input }) : ''
  return [
    lead,
    ...section('Files:', files.filter(({ presumed }) => !presumed).map(lineOf)),
    ...section(
      'Files that changed as a command ran. If you saved one just then, that goes back too:',
      files.filter(({ presumed }) => presumed).map(lineOf),
    ),
    ...section(
      force ? 'Conflicts, forced:' : 'Conflicts:',
      conflicts.map(({ message }) => message),
    ),
    ...section('Not undone:', staying(cannotUndo, 40)),
    ...(undoNumber ? [`/rewind ${undoNumber} ${what} takes this back.`] : []),
    ...(words ? ['You had written:', words] : []),
  ].join('\n')
}
