import { sep } from 'node:path'
import { type Result, type Session, type SessionEvent, type ToolEvent, textOf } from 'taploop'
import { noticeOf } from '../../common/conversation/notices.ts'
import {
  clip,
  counted,
  detailsOf,
  escapeControls,
  escapeInvisible,
  oneLine,
  subjectOf,
  truncate,
  viewOf,
  viewText,
} from '../../common/wording/index.ts'
import { say } from '../io/print.ts'
import { followStatuses } from '../io/statuses.ts'

const maxViewLines = 10

/** Tells on stderr what the agent is doing. With `live`, its words stream to stdout. */
export function showProgress(session: Session, live: boolean): void {
  /** The reply so far. Unless it is shown live, it is held until a call proves it is not the last. */
  let words = ''
  const endWords = (show: boolean): void => {
    if (live && words !== '' && !words.endsWith('\n')) process.stdout.write('\n')
    if (!live && show && words.trim() !== '') say(escapeControls(words.trim()))
    words = ''
  }
  const width = (): number => (process.stderr.columns || 124) - 4
  /** Paths are shown from a sub-agent's own work tree, or else from the session's folder. */
  const folders = new Map<string, string | undefined>()
  let folder = session.cwd
  const brief = (text: string): string => oneLine(text.replaceAll(`${folder}${sep}`, ''), width())
  /** What each sub-agent was asked for, to put before its lines. */
  const labels = new Map<string, string>()
  const started = new Set<string>()
  let lastStarted: string | undefined
  const announce = ({ call, display }: ToolEvent, key: string, label: string): void => {
    if (label === '') endWords(true)
    const title = escapeInvisible(
      `${display?.title ?? call.name} ${subjectOf(call, folder, display)}`,
    )
    if (!started.has(key)) say(`• ${brief(label + title)}`, 'cyan')
    started.add(key)
    lastStarted = key
  }

  session.on(event => {
    const label = labels.get(event.agentId) ?? ''
    folder = folders.get(event.agentId) ?? session.cwd
    if (event.type === 'subagent.started') {
      labels.set(event.agentId, `[${oneLine(event.description, 24)}] `)
      folders.set(event.agentId, event.cwd)
    } else if (event.type === 'tool.started' || event.type === 'approval.requested') {
      announce(event, event.agentId + event.call.id, label)
    } else if (event.type === 'tool.ended') {
      const { call, result, display } = event
      const key = event.agentId + call.id
      if (!started.has(key)) announce(event, key, label)
      started.delete(key)
      // Calls that run together end in any order.
      const name = lastStarted === key ? '' : `${label}${display?.title ?? call.name}: `
      const style = result.status === 'ok' ? 'dim' : 'yellow'
      for (const line of summary(result)) say(`  ${brief(name + line)}`, style)
      for (const line of viewLines(call.name, result)) say(`  │ ${truncate(line, width())}`, 'dim')
    } else if (event.type === 'ui.notified') {
      endWords(true)
      const text = escapeControls(`${oneLine(event.plugin)}: ${clip(event.message).trimEnd()}`)
      const styles = { info: undefined, warning: 'yellow', error: 'red' } as const
      say(text.replaceAll('\n', '\n  │ '), styles[event.level])
    } else if (event.agentId !== 'main') {
      const notice = lineOf(event)
      if (notice) say(oneLine(label + notice), 'yellow')
    } else if (event.type === 'text.delta') {
      words += event.text
      if (live) process.stdout.write(escapeControls(event.text))
    } else if (event.type === 'todos.updated') {
      const marks = { pending: ' ', in_progress: '>', completed: 'x' }
      for (const todo of event.todos) say(`  [${marks[todo.status]}] ${brief(todo.content)}`, 'dim')
    } else if (event.type === 'reply.withdrawn' || event.type === 'turn.ended') {
      const wasShown = live && words !== ''
      endWords(false)
      if (wasShown && event.type === 'reply.withdrawn') say('(That reply broke off.)', 'yellow')
    } else {
      const notice = lineOf(event)
      if (notice) endWords(true)
      if (notice) say(oneLine(notice), 'yellow')
    }
  })
  followStatuses(
    session,
    ({ plugin, text }) => say(oneLine(`${plugin}: ${text}`), 'dim'),
    () => words !== '',
  )
}

/** The start of a tool's view, or of its plain details. */
function viewLines(name: string, result: Result): string[] {
  const view = viewOf(result) ?? detailsOf(name, result)
  const text = view ? viewText(view).trimEnd() : ''
  const lines = text === '' ? [] : text.split(/\r?\n/)
  const rest = lines.length - maxViewLines
  return rest > 0 ? [...lines.slice(0, maxViewLines), `… ${counted(rest, 'more line')}`] : lines
}

function lineOf(event: SessionEvent): string | undefined {
  switch (event.type) {
    case 'diagnostic':
      return `${event.level}: ${event.message}`
    case 'input.queued':
      return (
        event.recovered && `Recovered input, which goes ahead of the next message: ${textOf(event)}`
      )
    case 'input.returned':
      return `Handed back: ${textOf(event)}`
    case 'task.updated':
      return `${event.task.id} is ${event.task.status}: ${oneLine(event.task.description, 80)}`
    case 'compaction.started':
      return `Compacting ${event.before} tokens…`
    case 'compaction.ended':
      // `/compact` answers with the same.
      if (event.trigger === 'manual') return undefined
      return `Now ${event.after} tokens (${event.method}). ${event.error?.message ?? ''}`
    // The end has a report of its own, and one run cannot finish a sign-in.
    case 'turn.ended':
    case 'mcp.authorization':
      return undefined
    default:
      return noticeOf(event)?.[1]
  }
}

function summary(result: Result): string[] {
  const lines = textOf(result).trimEnd().split('\n')
  const exitCode = result.details?.exitCode
  const view = viewOf(result)
  if (view && result.status === 'ok') return view.summary ? [view.summary] : []
  if (result.status === 'denied') return lines.slice(0, 7)
  if (typeof exitCode === 'number') return [`exit code ${exitCode}`]
  if (result.status === 'cancelled') return lines.slice(-1)
  if (result.status !== 'ok' || lines.length === 1) return [lines[0] || result.status]
  return [`${lines.length} lines`]
}
