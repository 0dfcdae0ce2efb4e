import { visibleWidth } from '@earendil-works/pi-tui'
import type { Todo } from 'taploop/plugins'
import type { Conversation } from '../../common/conversation/index.ts'
import { counted, dollars, wordsOf } from '../../common/wording/index.ts'
import { accent, bold, dim, green, red, yellow } from './style.ts'
import { cut, inline } from './text.ts'

const maxListed = 6
const frames = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏'

/** How often the spinner moves. */
export const tickMs = 100

function spinner(): string {
  return accent(frames.charAt(Math.floor(Date.now() / tickMs) % frames.length))
}

/** At most a few rows, from `start` on, and how many others there are. */
function few(rows: readonly string[], start = 0): string[] {
  if (rows.length <= maxListed) return [...rows]
  const from = Math.min(start, rows.length - maxListed + 1)
  return [
    ...rows.slice(from, from + maxListed - 1),
    dim(`  and ${rows.length - maxListed + 1} more`),
  ]
}

function todoRows(todos: readonly Todo[]): string[] {
  const next = todos.findIndex(({ status }) => status !== 'completed')
  const rows = todos.map(({ status, content }) => {
    if (status === 'completed') return `  ${green('✓')} ${dim(inline(content))}`
    return status === 'pending'
      ? `  ${dim('○')} ${inline(content)}`
      : `  ${accent('●')} ${bold(inline(content))}`
  })
  return next < 0 ? [] : few(rows, Math.max(0, next - 1))
}

function elapsed(since: number): string {
  const seconds = Math.floor((Date.now() - since) / 1000)
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`
}

/** Whether the turn waits for a command, which could go on in the background. */
export function waitsForCommand({ items }: Conversation): boolean {
  return items.some(
    item => item.type === 'tool' && item.name === 'Bash' && item.status === 'running',
  )
}

/** Above the input: the running turn, the todo list, background tasks and input that waits. */
export function activityRows(state: Conversation, since: number, width: number): string[] {
  const { turn, items, tasks, agents, queued = [], sending } = state
  const last = items.at(-1)
  const isThinking = last?.type === 'thinking' && last.status === 'streaming'
  const doing = turn?.compacting ? 'Compacting' : isThinking ? 'Thinking' : 'Working'
  const background = tasks.map(({ id, description }) => {
    const activity = agents.find(({ taskId }) => taskId === id)?.activity
    return `  ${accent('◆')} ${dim(id)} ${inline(description)}${dim(activity ? ` · ${inline(activity)}` : '')}`
  })
  const waiting = [...queued, ...sending].map(
    ({ content }) => `  ${dim('queued ›')} ${inline(wordsOf(content).slice(0, width * 2))}`,
  )
  const rows = [
    ...(turn ? [`${spinner()} ${doing} ${dim(`${elapsed(since)} · Esc interrupts`)}`] : []),
    ...(waitsForCommand(state) ? [dim('  Ctrl-B moves it to the background')] : []),
    ...todoRows(state.todos),
    ...few(background),
    ...(!turn && agents.length > 0 ? [dim('  Esc stops the sub-agents')] : []),
    ...few(waiting),
  ]
  return rows.length === 0 ? [] : ['', ...rows.map(row => cut(row, width))]
}

/** Below the input: the mode, and as much of the model, context and cost as there is room for. */
export function footer({ mode, model, gauges }: Conversation, width: number): string {
  const modeStyle = {
    default: dim,
    plan: accent,
    'accept-edits': green,
    sandboxed: green,
    auto: yellow,
    bypass: red,
  }
  const left = mode ? modeStyle[mode](`${mode} mode`) : ''
  const share = gauges?.window ? Math.round((100 * gauges.tokens) / gauges.window) : undefined
  const context =
    share === undefined ? gauges && counted(gauges.tokens, 'token') : `${share}% context`
  const facts = [
    model && dim(inline(`${model.model} ${model.effort ?? ''}`)),
    context && ((share ?? 0) >= 65 ? yellow : dim)(context),
    gauges?.cost === undefined ? '' : dim(dollars(gauges.cost)),
  ].filter(Boolean)
  const gap = (): number => width - 4 - visibleWidth(left + facts.join(' · '))
  while (facts.length > 0 && gap() < 2) facts.shift()
  return cut(`  ${left}${' '.repeat(Math.max(0, gap()))}${facts.join(dim(' · '))}`, width)
}

/** The plugins' status line. Each part has a row of its own if they do not fit on one. */
export function statusRows({ statuses }: Conversation, width: number): string[] {
  const parts = statuses.map(({ plugin, text }) => `${dim(`${inline(plugin)}:`)} ${inline(text)}`)
  const line = parts.join(dim(' · '))
  const rows = parts.length > 1 && visibleWidth(line) <= width - 2 ? [line] : parts
  return few(rows.map(row => `  ${row}`)).map(row => cut(row, width))
}

/** What the empty input says. */
export function placeholderOf({ turn, queued }: Conversation, width: number): string {
  if (turn) return 'Type to add a message'
  if (queued?.length) return 'Enter sends what is queued, ↑ edits it'
  return `Ask for anything. / lists commands${width < 60 ? '' : ', @ attaches files'}`
}
