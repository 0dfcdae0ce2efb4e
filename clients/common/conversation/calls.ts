import type { Call, Result } from 'taploop'
import type { CallDisplay, ChangedFile, TaskDetails, TranscriptEvent } from 'taploop/plugins'
import {
  clip,
  detailsOf,
  diffCounts,
  limits,
  startOf,
  storedDisplay,
  summaryOf,
  tail,
  viewOf,
  wordsOf,
} from '../wording/index.ts'
import { add, endReply, replace } from './items.ts'
import type { Item, ToolItem, Transcript } from './types.ts'

type CallEvent = TranscriptEvent & { type: 'approval.requested' | 'tool.started' | 'tool.ended' }

/** The item of one of the main agent's calls in this turn. */
function itemFor({ items, turnId }: Transcript, callId: string): (ToolItem & Item) | undefined {
  for (let at = items.length - 1; at >= 0 && items[at]?.turnId === turnId; at--) {
    const item = items[at]
    if (item?.type === 'tool' && item.callId === callId && !item.agent) return item
  }
  return undefined
}

/** A call's item as it starts. */
export function itemOf(call: Call, cwd: string | undefined, display?: CallDisplay): ToolItem {
  const summary = summaryOf(call, cwd, display)
  const path = call.input.file_path ?? call.input.notebook_path
  const subject = call.input.command ?? call.input.plan
  return {
    type: 'tool',
    callId: call.id,
    name: startOf(call.name),
    ...(display?.title && { title: startOf(display.title) }),
    ...(display?.kind && { kind: display.kind }),
    summary,
    ...(typeof path === 'string' && { path }),
    ...(typeof subject === 'string' && subject !== summary && { subject: clip(subject) }),
    status: 'running',
    output: '',
  }
}

/** A call's item as it ends. */
export function endedItem(event: CallEvent & { type: 'tool.ended' }, cwd?: string): ToolItem {
  const { call, result, display = storedDisplay(result) } = event
  return { ...itemOf(call, cwd, display), ...outcomeOf(call, result) }
}

/** Shows a call as its latest event has it, at the place of its first. */
export function withCall(state: Transcript, event: CallEvent): Transcript {
  const status = event.type === 'approval.requested' ? 'waiting' : 'running'
  const draft: ToolItem =
    event.type === 'tool.ended'
      ? endedItem(event, state.cwd)
      : { ...itemOf(event.call, state.cwd, event.display), status }
  const item = itemFor(state, event.call.id)
  const { isTyped } = item ?? state
  const marked = { ...draft, ...(isTyped && { isTyped }) }
  if (!item) return add(endReply({ ...state, isTyped: undefined }), marked)
  const { key, turnId } = item
  return replace(state, { ...marked, key, ...(turnId && { turnId }) })
}

export function withOutput(state: Transcript, callId: string, text: string): Transcript {
  const item = itemFor(state, callId)
  if (item?.status !== 'running') return state
  return replace(state, { ...item, output: tail(item.output + text, limits.liveOutput) })
}

const maxFiles = 50

function filesOf(changed: unknown): ChangedFile[] {
  return (Array.isArray(changed) ? changed.slice(0, maxFiles) : [])
    .filter(file => typeof file?.path === 'string' && typeof file.diff === 'string')
    .map(({ path, diff, removed }) => ({ path, diff: clip(diff), ...(removed && { removed }) }))
}

/** What an item keeps of a result. */
function outcomeOf({ name }: Call, result: Result): Partial<ToolItem> {
  const { status, content, details } = result
  const [view, table] = [viewOf(result), detailsOf(name, result)]
  const text = wordsOf(content).trimEnd()
  const { diff, exitCode } = details ?? {}
  const whole = view?.type === 'diff' ? view.diff : diff
  const files = filesOf(details?.changedFiles)
  const { task } = (details ?? {}) as Partial<TaskDetails>
  const taskId = task?.status === 'running' ? task.id : details?.taskId
  return {
    status,
    output: clip(text),
    lines: text === '' ? 0 : text.split('\n').length,
    ...(view && { view }),
    ...(table && { details: table }),
    ...(typeof diff === 'string' && { diff: clip(diff) }),
    ...(typeof whole === 'string' && { counts: diffCounts(whole) }),
    ...(files.length > 0 && { files }),
    ...(typeof exitCode === 'number' && { exitCode }),
    ...(typeof taskId === 'string' && { taskId }),
  }
}
