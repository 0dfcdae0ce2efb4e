import { type Access, defineAction, inOrder, objectSchema, type RewindRequest } from 'taploop/kit'
import { changesOf, listCheckpoints, versionsOf } from './listing.ts'
import { restoreInTurn } from './restore.ts'
import { setups } from './setup.ts'
import { watcherOf } from './watcher.ts'

const text = { type: 'string', minLength: 1 }
const flags = { force: { type: 'boolean' }, dryRun: { type: 'boolean' } }

const restoring = ({ dryRun }: Partial<RewindRequest>): Access => (dryRun ? 'read' : 'use')

/** The actions `checkpoint.*`. */
export const actions = [
  defineAction({
    name: 'checkpoint.list',
    description: 'List the checkpoints, or with `changed` those that changed files.',
    access: 'read',
    schema: objectSchema({ changed: { type: 'boolean' } }),
    async run({ changed }, main) {
      const setup = setups.of(main)
      // A task that has just ended is being recorded.
      if (watcherOf(setup)?.isBusy) await inOrder(setup, async () => {})
      return listCheckpoints(setup).filter(({ files }) => !changed || files.length > 0)
    },
  }),
  defineAction({
    name: 'checkpoint.changes',
    description: "Get a checkpoint's changes to files, with diffs.",
    access: 'read',
    schema: objectSchema({ id: text, path: text }, 'id'),
    run: ({ id, path }, main) => changesOf(setups.of(main), id, path),
  }),
  defineAction({
    name: 'checkpoint.contents',
    description: "Get a file's whole text before and after a checkpoint's turn.",
    access: 'read',
    schema: objectSchema({ id: text, path: text }, 'id', 'path'),
    run: ({ id, path }, main) => versionsOf(setups.of(main), id, path),
  }),
  defineAction({
    name: 'checkpoint.revert',
    description: "Take a turn's files, or one of them, back to before it. A dry run is `read`.",
    access: restoring,
    schema: objectSchema({ id: text, path: text, ...flags }, 'id'),
    run: (args, main) =>
      restoreInTurn(setups.of(main), {
        ...args,
        what: 'files',
        ...(!args.path && { alone: true }),
      }),
  }),
  defineAction({
    name: 'checkpoint.rewind',
    description:
      'Take files, the conversation or both back to before a checkpoint. A dry run is `read`.',
    access: restoring,
    schema: objectSchema(
      { id: text, what: { enum: ['files', 'conversation', 'both'] }, ...flags },
      'id',
    ),
    run: (args, main) => restoreInTurn(setups.of(main), { ...args, what: args.what ?? 'both' }),
  }),
]
