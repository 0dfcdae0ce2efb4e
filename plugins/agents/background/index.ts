import { messageOf } from 'taploop'
import { configurable, isRewind, Permissions, Residency, Tasks, Tools } from 'taploop/kit'
import { checkAbsolute } from 'taploop/kit/workspace'
import { addTaskActions } from './actions.ts'
import { deliver, remind } from './notices.ts'
import { TaskRegistry } from './registry.ts'
import { Spill, spillFiles } from './spill.ts'
import { outputTool, stopTool } from './tools.ts'
import { Waker } from './waker.ts'

/** Options of `background`. */
export interface BackgroundOptions {
  /** Taploop's state folder, whose `tasks` folder takes long output. Omitted: the system's temporary one. */
  readonly home?: string
  /** How many tasks may run in one session. Default: 5. */
  readonly maxRunning?: number
  /** How many finished tasks a session remembers. Default: 50. */
  readonly maxFinished?: number
  /** How much output the model gets at a time. Default: 30,000. */
  readonly maxOutputChars?: number
  /** How much disk one task's output may take. Default: 8,000,000. */
  readonly maxFileBytes?: number
}

/** Runs work beside the conversation, and tells the main agent when it has ended. */
export const background = configurable<BackgroundOptions, ReturnType<typeof spillFiles>>({
  name: 'background',
  properties: {
    home: { type: 'string' },
    maxRunning: { type: 'integer', minimum: 1 },
    maxFinished: { type: 'integer', minimum: 1 },
    maxOutputChars: { type: 'integer', minimum: 100, maximum: 1_000_000 },
    maxFileBytes: { type: 'integer', minimum: 0 },
  },
  create: ({
    home,
    maxRunning = 5,
    maxFinished = 50,
    maxOutputChars = 30_000,
    maxFileBytes = 8_000_000,
  }) => ({
    provides: [Tasks],
    needs: [Tools, Permissions],
    uses: [Residency],
    check: () => checkAbsolute('background', { home }),
    setup: () => spillFiles(home),
    apply(context, newFile) {
      const { hooks, provide, use, agent: main, signal } = context
      const warn = (error: unknown): void => {
        const message = `A task's output cannot be kept on disk, so only its end is: ${messageOf(error)}`
        main.emit({ type: 'diagnostic', level: 'warning', code: 'spill_failed', message })
      }
      const room = {
        memoryChars: Math.max(maxOutputChars, 32_000),
        fileChars: Math.floor(maxFileBytes / 2),
        spill: () => new Spill(newFile(), warn),
      }
      const registry = new TaskRegistry(
        main,
        { ...room, maxRunning, maxFinished, maxOutputChars },
        signal,
      )
      const waker = new Waker(main, registry)

      provide(Tasks, registry)
      use(Tools).register(outputTool(registry, maxOutputChars))
      use(Tools).register(stopTool(registry, maxOutputChars))
      addTaskActions(context, registry, waker)
      context.optional(Residency)?.keepWhile(() => registry.running.length > 0 || waker.due)

      hooks.open.tap('restore', async ({ entries }) => {
        await registry.restore(entries)
        waker.held = registry.unreported.length > 0
      })
      // Ahead of the store: the model reads an entry even if storing it fails.
      hooks.record.tap({ name: 'seen', stage: 'first' }, entry => {
        registry.take(entry)
        // The person has gone back to say something else, and speaks first.
        if (entry.type === 'splice' && isRewind(entry) && registry.unreported.length > 0)
          waker.held = true
      })

      hooks.beforeStep.tap('notices', async agent => {
        if (agent.id !== main.id) return
        waker.stepping()
        await deliver(registry.unreported, agent, maxOutputChars)
      })
      hooks.stopping.tap(
        'go-on',
        (reply, agent) => agent.id === main.id && waker.continuesTurn(reply),
      )
      hooks.event.tap('hold', event => waker.observe(event))
      // Last, so that waiting input has the next turn.
      hooks.idle.tap({ name: 'wake', stage: 'last' }, () => waker.wake())

      hooks.restore.tap('running', async agent => {
        if (agent.id === main.id) await remind(registry.running, agent)
      })
      // Before the workspace ends the processes, which would pass for failures.
      hooks.close.tap({ name: 'stop', stage: 'first' }, () => registry.close())
    },
  }),
})
