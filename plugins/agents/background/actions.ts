import type { SessionContext } from 'taploop'
import { addActions, noArguments, type TasksSettled } from 'taploop/kit'
import type { TaskRegistry } from './registry.ts'
import { until } from './waiting.ts'
import type { Waker } from './waker.ts'

interface Args {
  readonly id: string
  readonly cursor?: number
  readonly timeoutMs?: number
}

const pageChars = 64_000

const id = { type: 'string' }
const timeoutMs = { type: 'integer', minimum: 0, maximum: 2 ** 31 - 1 }
const byId = { ...noArguments, required: ['id'] }
const schemas = {
  peek: { ...byId, properties: { id, cursor: { type: 'integer', minimum: 0 } } },
  wait: { ...byId, properties: { id, timeoutMs } },
  stop: { ...byId, properties: { id } },
  settle: { ...noArguments, properties: { timeoutMs } },
}

/** Lets a client watch and stop tasks. None of this starts one, or counts as seen by the agent. */
export function addTaskActions(
  { hooks, agent: main, signal }: SessionContext,
  registry: TaskRegistry,
  waker: Waker,
): void {
  addActions(hooks, add => {
    add({
      name: 'task.list',
      description: 'List the background tasks.',
      access: 'read',
      schema: noArguments,
      run: () => registry.all.map(task => task.info),
    })
    add<Args>({
      name: 'task.peek',
      description: "Read a page of a task's output.",
      access: 'read',
      schema: schemas.peek,
      async run({ id, cursor = 0 }) {
        const { info: task, output } = registry.get(id)
        const page = await output.page(cursor, pageChars)
        return { task, ...page, more: page.cursor < output.length }
      },
    })
    add<Args>({
      name: 'task.wait',
      description: 'Wait until a task has ended.',
      access: 'read',
      schema: schemas.wait,
      async run({ id, timeoutMs }) {
        const task = registry.get(id)
        await until(() => !task.running, registry.listeners, signal, timeoutMs)
        return task.info
      },
    })
    add<Args>({
      name: 'task.stop',
      description: 'Stop a task.',
      access: 'use',
      schema: schemas.stop,
      async run({ id }) {
        const task = registry.get(id)
        await task.stop()
        return task.info
      },
    })
    add<Args>({
      name: 'task.settle',
      description: 'Wait until the agent and its tasks are at rest.',
      access: 'read',
      schema: schemas.settle,
      async run({ timeoutMs }): Promise<TasksSettled> {
        const quiet = (): boolean => registry.running.length + registry.unreported.length === 0
        const atRest = (): boolean => !main.busy && (waker.held || quiet())
        await until(atRest, waker.listeners, signal, timeoutMs)
        return {
          status: !atRest() ? 'busy' : quiet() ? 'settled' : 'held',
          running: registry.running.map(task => task.info),
          notices: registry.unreported.length,
        }
      },
    })
  })
}
