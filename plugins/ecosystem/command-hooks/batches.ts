import type { ActiveAgent, Call, JsonObject, Result, SessionContext } from 'taploop'
import { textOf } from 'taploop'
import { defineState, type HookEvent, type Todo, Tools } from 'taploop/kit'
import { currentFolder } from 'taploop/kit/permissions'
import { joined } from './answer.ts'
import { fieldsOf } from './calls.ts'
import { keepNote, type Runner } from './runner.ts'

/** Each agent's list, to tell which items are new or newly done. */
export const todoLists = defineState<readonly Todo[]>({
  initial: [],
  reduce: {
    'todos.updated': (_, { todos }) => todos,
  },
})

/** The events that follow from the calls of one reply, once they have all ended. */
export function tapBatches({ hooks, use }: SessionContext, runner: Runner): void {
  async function tell(event: HookEvent, fields: JsonObject, agent: ActiveAgent): Promise<void> {
    const block = joined(await runner.during(event, fields, agent), 'block')
    if (block && event === 'PostToolBatch') {
      const message = `A hook ended the turn: ${block}`
      agent.end({ status: 'refused', error: { code: 'hook_stopped', message } })
    } else if (event.startsWith('Task')) keepNote(agent, block)
  }

  hooks.dispatch.tap({ name: 'PostToolBatch', stage: 'enter' }, (next, agent) => async calls => {
    const folder = async (): Promise<string | undefined> =>
      runner.has('CwdChanged') ? currentFolder(use(Tools), agent) : undefined
    const [todos, old_cwd] = [todoLists.of(agent), await folder()]
    await next(calls)
    if (agent.signal.aborted) return

    const new_cwd = await folder()
    if (old_cwd && new_cwd !== old_cwd) await tell('CwdChanged', { old_cwd, new_cwd }, agent)
    for (const { id, content, status } of todoLists.of(agent)) {
      const before = todos.find(each => each.content === content)
      const fields = { task_id: id, task_subject: content }
      if (!before) await tell('TaskCreated', fields, agent)
      if (status === 'completed' && before?.status !== status)
        await tell('TaskCompleted', fields, agent)
    }
    const last = agent.messages.at(-1)
    const resultOf = ({ id }: Call): Result | undefined =>
      last?.role === 'tool' ? last.results.find(({ callId }) => callId === id) : undefined
    for (const call of calls) {
      const result = resultOf(call)
      if (result?.status === 'denied')
        await tell('PermissionDenied', { ...fieldsOf(call), reason: textOf(result) }, agent)
    }
    if (!runner.has('PostToolBatch')) return
    const tool_calls = calls.map(call => ({
      ...fieldsOf(call),
      tool_response: textOf(resultOf(call) ?? { content: [] }),
    }))
    await tell('PostToolBatch', { tool_calls }, agent)
  })
}
