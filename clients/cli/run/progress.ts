import { sep } from 'node:path'
import { type Call, type Result, type Session, type SessionEvent, textOf } from 'taploop'
import { noticeOf } from '../../common/conversation/notices.ts'
import { escapeControls, escapeInvisible, oneLine, subjectOf } from '../../common/wording/index.ts'
import { say } from '../io/print.ts'

/** Tells on stderr what the agent is doing. With `live`, its words stream to stdout. */
export function showProgress(session: Session, live: boolean): void {
  /** The reply so far. Unless it is shown live, it is held until a call proves it is not the last. */
  let words = ''
  const endWords = (show: boolean): void => {
    if (live && words !== '' && !words.endsWith('\n')) process.stdout.write('\n')
    if (!live && show && words.trim() !== '') say(escapeControls(words.trim()))
    words = ''
  }
  const brief = (text: string): string =>
    oneLine(text.replaceAll(`${session.cwd}${sep}`, ''), (process.stderr.columns || 124) - 4)
  /** What each sub-agent was asked for, to put before its lines. */
  const labels = new Map<string, string>()
  const started = new Set<string>()
  let lastStarted: string | undefined
  const announce = (call: Call, key: string, label: string): void => {
    if (label === '') endWords(true)
    const title = escapeInvisible(`${call.name} ${subjectOf(call, session.cwd)}`)
    if (!started.has(key)) say(`• ${brief(label + title)}`, 'cyan')
    started.add(key)
    lastStarted = key
  }

  session.on(event => {
    const label = labels.get(event.agentId) ?? ''
    if (event.type === 'subagent.started')
      labels.set(event.agentId, `[${oneLine(event.description, 24)}] `)
    else if (event.type === 'tool.started' || event.type === 'approval.requested') {
      announce(event.call, event.agentId + event.call.id, label)
    } else if (event.type === 'tool.ended') {
      const { call, result } = event
      const key = event.agentId + call.id
      if (!started.has(key)) announce(call, key, label)
      started.delete(key)
      // Calls that run together end in any order.
      const name = lastStarted === key ? '' : `${label}${call.name}: `
      const style = result.status === 'ok' ? 'dim' : 'yellow'
      for (const line of summary(result)) say(`  ${brief(name + line)}`, style)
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
  if (result.status === 'denied') return lines.slice(0, 7)
  if (typeof exitCode === 'number') return [`exit code ${exitCode}`]
  if (result.status === 'cancelled') return lines.slice(-1)
  if (result.status !== 'ok' || lines.length === 1) return [lines[0] || result.status]
  return [`${lines.length} lines`]
}
