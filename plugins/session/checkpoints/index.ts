import type { ActiveAgent, EventOf } from 'taploop'
import {
  Checkpoints,
  configurable,
  Permissions,
  Store,
  type ToolHandler,
  Tools,
  Workspace,
} from 'taploop/kit'
import { maxFileBytes as largestEdited } from 'taploop/kit/tools'
import { checkAbsolute, spillFiles } from 'taploop/kit/workspace'
import { actions } from './actions.ts'
import { diffCommand, rewindCommand } from './commands.ts'
import { beyondWorktree, effectsOf } from './effects.ts'
import { recordAround } from './recorder.ts'
import { type CheckpointsOptions, type Limits, rulingsOf, Setup, setups } from './setup.ts'
import { followTask } from './tasks.ts'
import { canRestore, caughtUp, prepare, watcherOf } from './watcher.ts'

export type { CheckpointsOptions } from './setup.ts'

const watched = ['turn.ended', 'approval.requested', 'task.updated', 'permission.decided'] as const

/** Records what each turn does to files, so that you can undo changes and rewind. */
export const checkpoints = configurable<CheckpointsOptions, Limits>({
  name: 'checkpoints',
  properties: {
    maxFileBytes: { type: 'integer', minimum: 0, maximum: 100_000_000 },
    maxSessionBytes: { type: 'integer', minimum: 0 },
    maxWatchedFiles: { type: 'integer', minimum: 0 },
    maxCopiedBytes: { type: 'integer', minimum: 0 },
    trustedMs: { type: 'integer', minimum: 0 },
    home: { type: 'string', minLength: 1 },
  },
  create: ({
    maxFileBytes = largestEdited,
    maxSessionBytes = 100_000_000,
    maxWatchedFiles = 100_000,
    maxCopiedBytes = 500_000_000,
    trustedMs = 500,
    home,
  }) => ({
    provides: [Checkpoints],
    needs: [Tools, Workspace],
    uses: [Store, Permissions],
    commands: [rewindCommand, diffCommand],
    actions,
    check: () => checkAbsolute('checkpoints', { home }),
    setup: () => ({
      ...{ maxFileBytes, maxSessionBytes, maxWatchedFiles, maxCopiedBytes, trustedMs, home },
      newFile: spillFiles(home),
    }),
    apply(context, limits) {
      const { hooks, agent: main } = context
      const setup = setups.set(main, new Setup(context, limits))
      context.provide(Checkpoints, { canRestore: (path, agent) => canRestore(setup, path, agent) })

      // As soon as the log is loaded, since what other plugins append on opening comes after it.
      hooks.open.tap({ name: 'replay', stage: 'prepare' }, ({ entries }) => setup.replay(entries))
      hooks.record.tap({ name: 'follow', stage: 'last' }, entry => setup.follow(entry))
      hooks.turn.tap({ name: 'mark', stage: 'first' }, (next, agent) => async () => {
        if (agent.id !== main.id) return next()
        // What a task has changed until now belongs to the turn before.
        if (watcherOf(setup)?.isBusy) await caughtUp(setup)
        // Not awaited: the log keeps its order, and a store that fails, fails the turn's next entry.
        void main.append({ type: 'checkpoint.turn', id: agent.turnId, root: setup.workspace.root })
        return next()
      })
      // Far out, so that what another wrapper does to the file, as a formatter does, counts too.
      hooks.tool.tap({ name: 'record', stage: 'observe' }, recordChanges)
      hooks.beforeStep.tap('prepare', agent => beforeStep(setup, agent))
      hooks.event.tap({ name: 'watch', types: watched }, event => observe(setup, event))
      hooks.close.tap('last-look', () => watcherOf(setup)?.close())
    },
  }),
})

/** After a resume or a pause, a session whose last turn ran commands is likely to run more. */
function beforeStep(setup: Setup, agent: ActiveAgent): void {
  if (agent.id !== setup.main.id) return
  setup.stepping = agent
  const last = setup.timeline.turns.findLast(({ id }) => id !== agent.turnId)
  if (last?.gaps.some(({ kind }) => kind === 'command')) prepare(setup, agent)
}

function observe(setup: Setup, event: EventOf<typeof watched>): void {
  const { stepping } = setup
  if (event.type === 'turn.ended' && event.agentId === setup.main.id) setup.stepping = undefined
  if (event.type === 'approval.requested' && event.call.name === 'Bash' && stepping)
    prepare(setup, stepping)
  if (event.type === 'task.updated') followTask(setup, event.task)
  if (event.type !== 'permission.decided') return
  // Only what the gate made of a shell line tells more than its tool declares.
  const { call, rulings } = event
  if (rulings.some(({ operation }) => operation?.kind === 'shell')) rulingsOf.set(call, rulings)
}

function recordChanges(next: ToolHandler, agent: ActiveAgent): ToolHandler {
  const setup = setups.of(agent)
  return async call => {
    const tool = setup.optional(Tools)?.get(call.name, agent)
    if (!tool || tool.readOnly) return next(call)
    const known = { call, agent, workspace: setup.workspace, rulings: rulingsOf.get(call) ?? [] }
    const effects = beyondWorktree(await effectsOf(tool, known), agent)
    for (const gap of effects.gaps) await setup.main.append({ type: 'checkpoint.gap', ...gap })
    if (effects.paths.length > 0 && effects.gaps.length === 0) prepare(setup, agent)
    return recordAround(setup, effects, agent, () => next(call))
  }
}
