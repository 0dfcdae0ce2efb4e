import { visibleWidth } from '@earendil-works/pi-tui'
import type { Item, RunningAgent, ToolItem } from '../../common/conversation/index.ts'
import {
  counted,
  displayOf,
  oneLine,
  type ToolWording,
  wordsOf,
} from '../../common/wording/index.ts'
import { diffRows, diffStyle, diffSummary } from './diff.ts'
import { markdownRows } from './markdown.ts'
import { accent, bold, dim, green, italic, red, yellow } from './style.ts'
import { cut, fold, hang, inline, safe } from './text.ts'
import { viewRows } from './views.ts'

const maxOutputRows = 5
const maxViewRows = 20
const maxDiffRows = 40

export const indented = (rows: readonly string[]): string[] => rows.map(row => `  ${row}`)

/** What a command printed as a terminal would have left it: without colours or overwritten text. */
export function printedLines(output: string): string[] {
  const lines = output
    .replace(/\p{Cc}\[[\d;]*[mK]/gu, '')
    .trimEnd()
    .split('\n')
  return lines.map(line => safe(line.split('\r').findLast(part => part !== '') ?? ''))
}

/** A call's first row. The summary gives way to the rest. */
function heading(
  mark: string,
  { name, title = name, summary, agent }: ToolItem,
  note: string,
  width: number,
): string {
  const start = `${mark} ${agent ? dim(`${cut(inline(agent), 20)}: `) : ''}${bold(inline(title))}`
  const end = note && `${dim(' · ')}${note}`
  const room = width - visibleWidth(start + end) - 1
  return cut(`${start}${summary && ` ${cut(inline(summary), room)}`}${end}`, width)
}

const more = (lines: number, width: number): string =>
  dim(cut(`  … ${counted(lines, 'more line')} (Ctrl-O)`, width))

/** A call that has not ended, with the end of its output or what its sub-agent is doing. */
export function runningRows(
  item: ToolItem,
  agent: RunningAgent | undefined,
  mark: string,
  width: number,
): string[] {
  const lines = agent?.activity
    ? [inline(agent.activity)]
    : printedLines(item.output).slice(-maxOutputRows)
  const note =
    item.status === 'waiting' ? 'waiting' : agent?.calls ? counted(agent.calls, 'call') : ''
  const shown = lines.filter(line => line !== '').map(line => dim(cut(`  ${line}`, width)))
  return [heading(mark, item, dim(note), width), ...shown]
}

/** All that is kept of a call's result. */
export function fullRows(item: ToolItem, width: number): string[] {
  const { name, title = name, summary, status, output, details } = item
  const shown = shownRows(item, width - 2)
  const text = shown && status === 'ok' ? [] : printedLines(output)
  return [
    ...hang('  ', `${bold(inline(title))} ${inline(summary)}`, width),
    ...indented(text.flatMap(line => fold(line, width - 2))),
    ...indented(shown ?? (details ? viewRows(details, width - 2) : [])),
  ]
}

/** The person's own command, with all that is kept of its output. */
function ownRows({ subject, summary, output }: ToolItem, width: number): string[] {
  const printed = output.replace(/^\[Exit code 0\]\n?/m, '')
  const lines = printed.trim() === '' ? [] : printedLines(printed)
  return [
    ...hang(accent('› '), `!${safe(subject ?? summary)}`, width, bold),
    ...indented(lines.flatMap(line => fold(line, width - 2))),
  ]
}

/** What is shown in place of a result's text, if anything. */
function shownRows({ view, diff }: ToolItem, width: number): string[] | undefined {
  if (view) return viewRows(view, width)
  return diff ? diffRows(safe(diff), width) : undefined
}

function firstRows(rows: readonly string[], most: number, width: number): string[] {
  const rest = rows.length > most ? [more(rows.length - most, width)] : []
  return [...indented(rows.slice(0, most)), ...rest]
}

function sizeOf({ lines = 0, output }: ToolItem, { kind, result }: ToolWording): string {
  if (result === 'done') return 'done'
  // A search's one line may say that nothing was found.
  return lines === 1 && kind === 'search' ? cut(inline(output), 30) : counted(lines, 'line')
}

function toolRows(item: ToolItem, width: number): string[] {
  const { status, view, details } = item
  const mark = status === 'ok' ? green('✓') : status === 'error' ? red('✗') : yellow('⊘')
  const shown = shownRows(item, width - 2)
  if (!shown) {
    const listed = details ? viewRows(details, width - 2).map(dim) : []
    return [...textRows(item, mark, width), ...firstRows(listed, maxOutputRows, width)]
  }
  const isDiff = !view || view.type === 'diff'
  const rows = firstRows(shown, isDiff ? maxDiffRows : maxViewRows, width)
  // A view must not hide why a call failed.
  if (view && status !== 'ok') return [...textRows(item, mark, width), ...rows]
  const summary = dim(oneLine(view?.summary ?? '', Math.floor(width / 2)))
  return [heading(mark, item, summary || diffSummary(item.counts), width), ...rows]
}

/** A call that has ended, with the text of its result. */
function textRows(item: ToolItem, mark: string, width: number): string[] {
  const { status, exitCode } = item
  const display = displayOf(item)
  const isOk = status === 'ok'
  if (isOk && display.shownAs === 'Todos') return []
  if (item.taskId) return [heading(mark, item, dim(`goes on as ${inline(item.taskId)}`), width)]
  if (isOk && display.result) return [heading(mark, item, dim(sizeOf(item, display)), width)]

  const note = exitCode
    ? red(`exit code ${exitCode}`)
    : isOk || status === 'error'
      ? ''
      : yellow(status)
  const head = heading(mark, item, note, width)
  const lines = printedLines(
    item.output.replace(/\[(Exit code \d+|Interrupted\. .{0,200})\]$/, ''),
  ).filter(Boolean)
  if (status === 'cancelled' && lines.length < 2) return [head]
  const rest = lines.length > maxOutputRows ? [more(lines.length - maxOutputRows, width)] : []
  // A command's verdict is at its end. Anything else explains itself at the start.
  if (exitCode !== undefined || status === 'cancelled')
    return [head, ...rest, ...lines.slice(-maxOutputRows).map(line => dim(cut(`  ${line}`, width)))]
  const start = lines
    .slice(0, maxOutputRows)
    .flatMap(line => hang('  ', cut(line, width * 3), width, dim))
  return [head, ...start, ...rest]
}

/** A command's answer keeps its columns, and a diff in it gets colours. */
function answerRows(text: string, width: number): string[] {
  const isDiff = /^@@ -\d/m.test(text)
  return safe(text)
    .trimEnd()
    .split('\n')
    .flatMap(line => {
      if (isDiff && /^[-+@ ]/.test(line))
        return indented(fold(line, width - 2, true).map(diffStyle(line)))
      return hang(`  ${/^ {0,8}/.exec(line)?.[0]}`, line.replace(/^ {0,8}/, ''), width)
    })
}

/** The end of a model's thoughts so far, or their start once they are over. */
export function thinkingRows(text: string, isOver: boolean, width: number): string[] {
  const words = inline(isOver ? text.slice(0, width * 3) : text.slice(-width * 2))
  const rows = hang(dim('∴ '), isOver ? cut(words, width * 2 - 20) : words, width, row =>
    dim(italic(row)),
  )
  return rows.slice(0, 3)
}

/** The rows of an item that is finished. */
export function itemRows(item: Item, width: number): string[] {
  switch (item.type) {
    case 'user': {
      const words = wordsOf([{ type: 'text', text: item.text }, ...(item.images ?? [])])
      return hang(accent('› '), abridged(safe(words)), width, bold)
    }
    case 'text':
      return indented(markdownRows(item.text, width - 2))
    case 'thinking':
      return thinkingRows(item.text, true, width)
    case 'tool':
      return item.isTyped ? ownRows(item, width) : toolRows(item, width)
    case 'answer':
      return answerRows(item.text, width)
    case 'compaction': {
      const [before, after] = [item.before, item.after].map(size => size.toLocaleString('en'))
      return hang(dim('• '), `Compacted by ${item.method}: ${before} → ${after} tokens`, width, dim)
    }
    case 'notice': {
      const [mark, style] = (
        { info: ['•', dim], warning: ['!', yellow], error: ['✗', red] } as const
      )[item.level]
      // A link that is broken over lines cannot be opened, so the terminal wraps it.
      if (/https?:\S{60}/.test(item.text)) return [style(`${mark} ${inline(item.text)}`)]
      return hang(style(`${mark} `), safe(item.text), width, style)
    }
  }
}

/** A long paste is not worth a screen. */
function abridged(text: string): string {
  const lines = text.split('\n')
  if (lines.length <= 14) return text
  return [
    ...lines.slice(0, 8),
    `… ${counted(lines.length - 11, 'line')} …`,
    ...lines.slice(-3),
  ].join('\n')
}

/** Names in one column, and what they mean in another. A narrow window puts them on two rows. */
export function tableRows(rows: readonly (readonly [string, string])[], width: number): string[] {
  const column = Math.min(20, Math.max(...rows.map(([name]) => name.length)))
  return rows.flatMap(([name, meaning]) =>
    width < 60 || name.length > column
      ? [`  ${accent(inline(name))}`, ...hang('    ', inline(meaning), width)]
      : hang(`  ${accent(inline(name).padEnd(column))}  `, inline(meaning), width),
  )
}
