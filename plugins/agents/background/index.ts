import { configurable, Permissions, Residency, Tasks } from 'taploop/kit'
import { checkAbsolute, spillFiles } from 'taploop/kit/workspace'
import { actions } from './actions.ts'
import { deliver, remind } from './notices.ts'
import type { Limits } from './registry.ts'
import { outputTool, stopTool } from './tools.ts'
import { followed, Waker, wakers } from './waker.ts'

/** Options of `background`. */
export interface BackgroundOptions {
  /**
   * Taploop's home folder. Long output is saved in its `tasks` folder. Omitted: the system's
   * temporary folder.
   */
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

/** Runs commands and sub-agents in the background, and tells the main agent when they end. */
export const background = configurable<BackgroundOptions, Limits>({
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
    needs: [Permissions],
    uses: [Residency],
    tools: [outputTool(maxOutputChars), stopTool(maxOutputChars)],
    actions,
    check: () => checkAbsolute('background', { home }),
    setup: () => ({
      maxRunning,
      maxFinished,
      maxOutputChars,
      memoryChars: Math.max(maxOutputChars, 32_000),
      fileChars: Math.floor(maxFileBytes / 2),
      newFile: spillFiles(home),
    }),
    apply({ hooks, provide, optional, agent: main }, limits) {
      const waker = wakers.set(main, new Waker(main, limits))
      const { registry } = waker
      provide(Tasks, registry)
      optional(Residency)?.keepWhile(() => registry.running.length > 0 || waker.due)

      hooks.open.tap('restore', log => waker.restore(log))
      hooks.appended.tap('cursors', entry => waker.take(entry))
      hooks.beforeStep.tap('notices', agent => {
        if (agent.parentId) return undefined
        waker.stepping()
        return deliver(registry.unreported, agent, maxOutputChars)
      })
      hooks.stopping.tap('go-on', (reply, agent) => !agent.parentId && waker.continuesTurn(reply))
      hooks.event.tap({ name: 'hold', types: followed }, event => waker.observe(event))
      // Last, so that waiting input has the next turn.
      hooks.idle.tap({ name: 'wake', stage: 'last' }, () => waker.wake())
      hooks.restore.tap('running', agent => remind(agent.parentId ? [] : registry.running, agent))
      // Before the workspace ends the processes, which would pass for failures.
      hooks.close.tap({ name: 'stop', stage: 'first' }, () => waker.close())
    },
  }),
})
