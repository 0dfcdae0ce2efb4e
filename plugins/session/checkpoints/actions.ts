import type { Hooks, JsonObject } from 'taploop'
import { type Access, addActions, noArguments, type RewindRequest } from 'taploop/kit'
import { changesOf, listCheckpoints, versionsOf } from './listing.ts'
import { restoreInTurn } from './restore.ts'
import type { Setup } from './setup.ts'

const text = { type: 'string', minLength: 1 }
const flags = { force: { type: 'boolean' }, dryRun: { type: 'boolean' } }

const schemaOf = (properties: JsonObject, ...required: string[]): JsonObject => ({
  type: 'object',
  properties: { id: text, ...properties },
  required: ['id', ...required],
  additionalProperties: false,
})

const changes = schemaOf({ path: text })
const contents = schemaOf({ path: text }, 'path')
const revert = schemaOf({ path: text, ...flags }, 'path')
const rewind = schemaOf({ what: { enum: ['files', 'conversation', 'both'] }, ...flags })

const restoring = ({ dryRun }: Partial<RewindRequest>): Access => (dryRun ? 'read' : 'use')

/** Adds the actions `checkpoint.*`. */
export function addCheckpointActions(hooks: Hooks, setup: Setup): void {
  addActions(hooks, add => {
    add({
      name: 'checkpoint.list',
      description: 'List the checkpoints.',
      access: 'read',
      schema: noArguments,
      run: () => listCheckpoints(setup),
    })
    add<Pick<RewindRequest, 'id' | 'path'>>({
      name: 'checkpoint.changes',
      description: "Get a checkpoint's changes to files, with diffs.",
      access: 'read',
      schema: changes,
      run: ({ id, path }) => changesOf(setup, id, path),
    })
    add<Required<Pick<RewindRequest, 'id' | 'path'>>>({
      name: 'checkpoint.contents',
      description: "Get a file's whole text before and after a checkpoint's turn.",
      access: 'read',
      schema: contents,
      run: ({ id, path }) => versionsOf(setup, id, path),
    })
    add<Omit<RewindRequest, 'what'>>({
      name: 'checkpoint.revert',
      description: 'Take one file back to before a checkpoint. A dry run is `read`.',
      access: restoring,
      schema: revert,
      run: args => restoreInTurn(setup, { ...args, what: 'files' }),
    })
    add<Omit<RewindRequest, 'what'> & Partial<RewindRequest>>({
      name: 'checkpoint.rewind',
      description:
        'Take files, the conversation or both back to before a checkpoint. A dry run is `read`.',
      access: restoring,
      schema: rewind,
      run: args => restoreInTurn(setup, { ...args, what: args.what ?? 'both' }),
    })
  })
}
