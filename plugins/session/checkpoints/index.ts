import type { Call, Entry, SessionContext } from 'taploop'
import {
  Commands,
  configurable,
  Permissions,
  type Ruling,
  Store,
  type TaskInfo,
  Tools,
  Workspace,
} from 'taploop/kit'
import { maxFileBytes as largestEdited } from 'taploop/kit/tools'
import { addCheckpointActions } from './actions.ts'
import { diffCommand, rewindCommand } from './commands.ts'
import { Contents } from './contents.ts'
import { commandGap, effectsOf } from './effects.ts'
import { Recorder } from './recorder.ts'
import type { Setup } from './setup.ts'
import { Timeline } from './timeline.ts'

/** Options of `checkpoints`. */
export interface CheckpointsOptions {
  /** The largest file that is kept. Default: 10,000,000, which is the most that `Edit` takes. */
  readonly maxFileBytes?: number
  /** The room for one session's contents, as they are stored. Default: 100,000,000. */
  readonly maxSessionBytes?: number
}

/** Records what each turn does to files, and takes files and the conversation back. */
export const checkpoints = configurable<CheckpointsOptions>({
  name: 'checkpoints',
  properties: {
    maxFileBytes: { type: 'integer', minimum: 0, maximum: 100_000_000 },
    maxSessionBytes: { type: 'integer', minimum: 0 },
  },
  create: ({ maxFileBytes = largestEdited, maxSessionBytes = 100_000_000 }) => ({
    needs: [Tools, Workspace],
    uses: [Store, Permissions, Commands],
    apply(context) {
      const { hooks, use, optional, agent: main } = context
      const workspace = use(Workspace)
      const contents = new Contents(main, maxSessionBytes)
      const sources = {
        main,
        workspace,
        contents,
        maxFileBytes,
        permissions: optional(Permissions),
      }
      const recorder = new Recorder(sources)
      const timeline = new Timeline()
      const tasks = new Map<string, TaskInfo>()
      let rulings: WeakMap<Call, readonly Ruling[]> | undefined
      const setup: Setup = { ...sources, recorder, timeline, tasks, readLog: logReader(context) }

      // As soon as the log is loaded, since what other plugins append on opening comes after it.
      hooks.open.tap({ name: 'replay', stage: 'prepare' }, ({ entries }) => {
        for (const entry of entries) {
          contents.take(entry)
          timeline.take(entry)
        }
      })
      hooks.record.tap({ name: 'follow', stage: 'last' }, entry => {
        const news = timeline.take(entry)
        if (news) main.emit({ type: 'checkpoint.updated', ...news })
      })

      // Not awaited: the log keeps its order, and a store that fails, fails the turn's next entry.
      hooks.turn.tap({ name: 'mark', stage: 'first' }, (next, { id, turnId }) => () => {
        if (id === main.id)
          void main.append({ type: 'checkpoint.turn', id: turnId, root: workspace.root })
        return next()
      })

      // Far out, so that what another wrapper does to the file, as a formatter does, counts too.
      hooks.tool.tap({ name: 'record', stage: 'observe' }, (next, agent) => async call => {
        const tool = use(Tools).get(call.name, agent)
        if (!tool || tool.readOnly) return next(call)
        const known = { agent, workspace, rulings: rulings?.get(call) ?? [] }
        const effects = await effectsOf(tool, call, known)
        for (const gap of effects.gaps) await main.append({ type: 'checkpoint.gap', ...gap })
        return recorder.around(effects, agent, () => next(call))
      })

      hooks.event.tap('watch', event => {
        if (event.type === 'permission.decided' && event.rulings.some(isOfLine)) {
          rulings ??= new WeakMap()
          rulings.set(event.call, event.rulings)
        }
        if (event.type !== 'task.updated') return
        const { task } = event
        if (task.status === 'running') tasks.set(task.id, task)
        // It may have written in this turn, though it was started in an earlier one.
        else if (tasks.delete(task.id) && task.kind === 'command')
          void main.append({ type: 'checkpoint.gap', ...commandGap(task.description) })
      })

      addCheckpointActions(hooks, setup)
      optional(Commands)?.register(rewindCommand(setup))
      optional(Commands)?.register(diffCommand(setup))
    },
  }),
})

/** Only what the gate made of a shell line tells more than its tool declares. */
function isOfLine({ operation }: Ruling): boolean {
  return operation?.kind === 'shell'
}

/** Only an engine without a store has to keep the log in memory. */
function logReader({ hooks, optional, session }: SessionContext): Setup['readLog'] {
  const store = optional(Store)
  if (store) return () => store.read(session.id)
  let log: Entry[] = []
  hooks.open.tap({ name: 'keep', stage: 'prepare' }, ({ entries }) => {
    log = [...entries]
  })
  hooks.record.tap('keep', entry => {
    log[entry.seq - 1] = entry
  })
  return async () => log
}
