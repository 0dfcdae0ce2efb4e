import type { Hooks, JsonObject } from 'taploop'
import type { Grant, Mode } from 'taploop/kit'
import { addActions, noArguments } from 'taploop/kit'
import type { Answer, Approvals } from './approvals.ts'
import type { Grants } from './grants/session.ts'
import { grantSchema } from './grants/store.ts'
import type { Modes } from './modes.ts'
import { modeSchema } from './verdicts.ts'

const answerSchema: JsonObject = {
  type: 'object',
  properties: {
    id: { type: 'string' },
    decision: { enum: ['once', 'always', 'reject', 'redirect'] },
    feedback: { type: 'string' },
    revision: { type: 'integer', minimum: 0 },
  },
  required: ['id', 'decision'],
  additionalProperties: false,
}

const modeChangeSchema: JsonObject = {
  type: 'object',
  properties: { mode: modeSchema },
  required: ['mode'],
  additionalProperties: false,
}

/** What a client can ask of the gate. */
export function addGateActions(
  hooks: Hooks,
  approvals: Approvals,
  grants: Grants,
  modes: Modes,
): void {
  addActions(hooks, add => {
    add({
      name: 'approval.list',
      description: 'List the calls that wait for approval.',
      access: 'read',
      schema: noArguments,
      run: () => approvals.pending(),
    })
    add<Answer & { readonly id: string; readonly revision?: number }>({
      name: 'approval.respond',
      description:
        'Answer a request for approval. An `always` that outlasts the session is `admin`.',
      access: ({ id, revision = 0, decision }) =>
        decision === 'always' && approvals.grantsForGood(id, revision) ? 'admin' : 'use',
      schema: answerSchema,
      run: ({ id, revision = 0, ...answer }) => approvals.respond(id, revision, answer),
    })

    add({
      name: 'grant.list',
      description: 'List the grants in force.',
      access: 'read',
      schema: noArguments,
      run: () => grants.list(),
    })
    add<Grant>({
      name: 'grant.revoke',
      description: 'Take a grant back.',
      access: 'use',
      schema: grantSchema,
      run: grant => grants.revoke(grant),
    })

    add({
      name: 'mode.get',
      description: 'Get the permission mode.',
      access: 'read',
      schema: noArguments,
      run: () => ({ mode: modes.current }),
    })
    add<{ readonly mode: Mode }>({
      name: 'mode.set',
      description: 'Change the permission mode. Widening it is `admin`.',
      access: ({ mode }) => (modes.widens(mode) ? 'admin' : 'use'),
      schema: modeChangeSchema,
      async run({ mode }) {
        await modes.set(mode)
        return { mode }
      },
    })
  })
}
