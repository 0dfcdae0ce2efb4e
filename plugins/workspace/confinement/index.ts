import { type Agent, TaploopError } from 'taploop'
import {
  Confinement,
  configurable,
  outputFilesOf,
  Permissions,
  Residency,
  Workspace,
  workspaceOf,
} from 'taploop/kit'
import { checkAbsolute, type System } from 'taploop/kit/workspace'
import type { ConfinementOptions } from './options.ts'
import type { SessionSandbox } from './sandbox.ts'

export type { ConfinementOptions }

interface Held {
  readonly id: string
  readonly opening: Promise<SessionSandbox>
  sandbox?: SessionSandbox
  closing?: Promise<void>
}

/** Runs single commands in a sandbox, for the mode `sandboxed`. It starts nothing until then. */
export const confinement = configurable<ConfinementOptions, { system?: Promise<System> }>({
  name: 'confinement',
  properties: {
    home: { type: 'string' },
    readable: { type: 'array', items: { type: 'string', pattern: '^[^\\u0000]*$' } },
    bwrap: { type: 'string' },
    resolve: {},
  },
  create: options => ({
    provides: [Confinement],
    uses: [Workspace, Permissions, Residency],
    check() {
      const { home, readable, bwrap } = options
      checkAbsolute('confinement', { home, readable, bwrap })
    },
    setup: () => ({}),
    apply({ hooks, agent, provide, optional }, shared) {
      /** The project's, and one for each agent that has a work tree, by that agent's id. */
      let sandboxes: readonly Held[] = []
      let isClosed = false

      async function check() {
        const { checkSession, checkSystem } = await import('./check.ts')
        const services = await checkSession(options, optional(Workspace), optional(Permissions))
        // A failure is not kept: the person may install what was missing, and try again.
        shared.system ??= checkSystem(options).catch(error => {
          shared.system = undefined
          throw error
        })
        return { ...services, system: await shared.system }
      }
      async function open(owner: Agent): Promise<SessionSandbox> {
        const [checked, { SessionSandbox }] = await Promise.all([check(), import('./sandbox.ts')])
        const saved = await outputFilesOf(agent)?.folder()
        const readable = [options.readable ?? [], saved ?? []].flat()
        return SessionSandbox.open({
          ...checked,
          workspace: workspaceOf(checked.workspace, owner),
          options: { ...options, readable },
          agent: owner,
        })
      }
      function opened(caller: Agent): Promise<SessionSandbox> {
        if (isClosed) throw new TaploopError('session_closed', 'The session is closed.')
        const owner = caller.traits.worktree ? caller : agent
        const known = sandboxes.find(({ id }) => id === owner.id)
        if (known) return known.opening
        const held: Held = { id: owner.id, opening: open(owner) }
        sandboxes = [...sandboxes, held]
        held.opening.then(
          sandbox => Object.assign(held, { sandbox }),
          () => drop(held),
        )
        return held.opening
      }
      function drop(held: Held): void {
        sandboxes = sandboxes.filter(each => each !== held)
      }
      async function end(held: Held): Promise<void> {
        held.closing ??= held.opening.then(
          sandbox => sandbox.close(),
          () => {},
        )
        await held.closing.finally(() => drop(held))
      }

      provide(Confinement, {
        check: async () => void (await check()),
        spawn: async (launch, context) => (await opened(context.agent)).spawn(launch, context),
      })
      optional(Residency)?.keepWhile(() => sandboxes.some(({ sandbox }) => sandbox?.isRunning()))
      hooks.event.tap(
        { name: 'approved-edits', types: ['permission.decided', 'subagent.ended'] },
        event => {
          for (const held of sandboxes) {
            held.sandbox?.observe(event)
            if (event.type === 'subagent.ended' && event.agentId === held.id)
              end(held).catch(() => {})
          }
        },
      )
      // Before other plugins read configuration for the step.
      hooks.beforeStep.tap({ name: 'sweep', stage: 'first' }, () =>
        sandboxes.find(({ id }) => id === agent.id)?.sandbox?.sweep(),
      )
      hooks.close.tap({ name: 'end-sandbox', stage: 'provide' }, async () => {
        isClosed = true
        await Promise.all(sandboxes.map(end))
      })
    },
  }),
})
