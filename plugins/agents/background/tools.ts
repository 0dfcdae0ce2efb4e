import { type Agent, type Output, type ToolInputs, textOutput } from 'taploop'
import { clipToFile, maxSavedChars, type TaskPage, type Tool } from 'taploop/kit'
import type { TaskOutput } from './output.ts'
import type { Task } from './task.ts'
import { linePattern, untilMatch } from './wait.ts'
import { wakers } from './waker.ts'

const waitMs = 30_000
const maxWaitMs = 600_000

const task_id = { type: 'string' }
const byId = { type: 'object', required: ['task_id'], additionalProperties: false }
const stopSchema = { ...byId, properties: { task_id } }
const outputSchema = {
  ...byId,
  properties: {
    task_id,
    timeout: { type: 'integer', minimum: 0, description: `In ms. Default ${waitMs}; 0 peeks` },
    wait_for: {
      type: 'string',
      maxLength: 1000,
      description: 'Regex: return once new output matches; . for any',
    },
    offset: { type: 'integer', minimum: 0, description: 'Read from this character' },
  },
}

/** The `TaskOutput` tool. */
export function outputTool(maxChars: number): Tool<ToolInputs['TaskOutput']> {
  return {
    name: 'TaskOutput',
    description: 'Waits for a background task to end; gives its status and new output.',
    inputSchema: outputSchema,
    readOnly: true,
    mainOnly: true,
    operations: () => [],
    async run({ task_id: id, wait_for: pattern, offset, timeout }, { agent, signal }) {
      const waker = wakers.of(agent)
      const task = waker.registry.get(id)
      const usualMs = offset === undefined || pattern ? waitMs : 0
      const timeoutMs = Math.min(timeout ?? usualMs, maxWaitMs)
      const isMatched = pattern
        ? await untilMatch(task, linePattern(pattern), { waker, timeoutMs, signal })
        : await waker.until(() => !task.running, timeoutMs, signal)
      signal.throwIfAborted()
      if (task.running && !isMatched) task.waitedMs += timeoutMs
      return report(task, maxChars, agent, offset)
    },
  }
}

/** The `TaskStop` tool. */
export function stopTool(maxChars: number): Tool<ToolInputs['TaskStop']> {
  return {
    name: 'TaskStop',
    description: 'Stops a background task.',
    inputSchema: stopSchema,
    mainOnly: true,
    operations: () => [],
    async run({ task_id: id }, { agent }) {
      const task = wakers.of(agent).registry.get(id)
      await task.stop()
      return report(task, maxChars, agent)
    },
  }
}

async function report(
  task: Task,
  maxChars: number,
  agent: Agent,
  offset?: number,
): Promise<Output> {
  task.flush()
  // Taken before the output, so that a report of the end has the last of it.
  const [{ info, output }, status] = [task, statusOf(task)]
  const { text, cursor } =
    offset === undefined
      ? await bothEnds(task, maxChars, agent)
      : await onePage(output, offset, maxChars)
  const gap = text === '' || text.endsWith('\n') ? '' : '\n'
  // A page that leaves something unread before it does not move the agent's place.
  const read = (offset ?? 0) <= task.cursor ? cursor : undefined
  const details = { task: { ...info }, cursor: read }
  return { ...textOutput('ok', `${text}${gap}[${status}]`), details }
}

async function bothEnds(task: Task, maxChars: number, agent: Agent): Promise<TaskPage> {
  const { output, cursor: from } = task
  const latest = output.latest(from, maxChars)
  if (latest.skipped === 0) return latest
  const start = await output.unbroken(from, Math.min(latest.skipped, maxSavedChars))
  const unread = { start, dropped: latest.skipped - start.length, end: latest.text }
  const text = await clipToFile(unread, maxChars, agent, shown => `, from offset ${from + shown}`)
  return { ...latest, text }
}

async function onePage(output: TaskOutput, from: number, maxChars: number): Promise<TaskPage> {
  const page = await output.page(from, maxChars)
  const before = page.skipped > 0 ? `[… ${page.skipped} characters were not kept …]\n` : ''
  const after = page.cursor < output.length ? `\n[… more from offset ${page.cursor} …]` : ''
  return { ...page, text: before + page.text + after }
}

function statusOf({ info: { id, status, exitCode, agentId }, waitedMs, recovered }: Task): string {
  // The total makes each wait's result differ, so that patience is not taken for a loop.
  const waited = waitedMs >= 1000 ? `, after ${Math.floor(waitedMs / 1000)} s of waiting` : ''
  if (status === 'running') return `${id} is still running${waited}. You will be told when it ends`
  const advice = agentId ? `. Agent with resume: "${id}" has it go on where it was` : ''
  if (status === 'lost')
    return `${id} was lost when the engine stopped. Its outcome is unknown${advice}`
  const ending = exitCode === undefined ? status : `${status}, exit code ${exitCode}`
  return `${id} ${ending}${recovered ? ', before this session was reopened. Unread output was not kept' : ''}`
}
