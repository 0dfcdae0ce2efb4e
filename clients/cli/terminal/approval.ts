import type { ApprovalRequest, Examined } from 'taploop/plugins'
import {
  escapeInvisible,
  fileTitleOf,
  grantText,
  type Quote,
  quotesOf,
  reasonsOf,
  wholeDiff,
} from '../../common/conversation/index.ts'
import { diffRows } from './diff.ts'
import { indented } from './items.ts'
import type { Choice } from './menu.ts'
import { bold, dim, red } from './style.ts'
import { fold, hang, safe } from './text.ts'

/** Every character, behind a bar. A row that only goes on with the line above has its own mark. */
function quoted(text: string, width: number): string[] {
  return escapeInvisible(text, 'quote')
    .split('\n')
    .flatMap(line =>
      fold(line, width - 4).map((row, index) => `  ${dim(index === 0 ? '│' : '↪')} ${row}`),
    )
}

const named = (name: string): string => escapeInvisible(name, 'line')

const title = (text: string, width: number): string[] =>
  fold(named(text), width - 2).map(row => `  ${bold(row)}`)

function quoteRows(quote: Quote, width: number): string[] {
  const labelled = (label: string): string[] =>
    fold(`${named(label)}:`, width - 2).map(row => `  ${dim(row)}`)
  return [
    ...title(quote.title, width),
    ...quote.texts.flatMap(({ label, text }) => [
      ...(label === undefined ? [] : labelled(label)),
      ...quoted(text, width),
    ]),
  ]
}

function fileRows(operation: Examined<'read' | 'edit'>, cwd: string, width: number): string[] {
  const diff = wholeDiff(operation)
  const rows = diff ? diffRows(safe(escapeInvisible(diff.replaceAll('\r\n', '\n'))), width - 2) : []
  return [...title(fileTitleOf(operation, cwd), width), ...indented(rows)]
}

/** What a call would do, in full: this is what the person agrees to. */
export function approvalRows(request: ApprovalRequest, cwd: string, width: number): string[] {
  const files = request.asks.flatMap(({ operation }) =>
    operation?.kind === 'read' || operation?.kind === 'edit'
      ? [fileRows(operation, cwd, width).join('\n')]
      : [],
  )
  return [
    ...quotesOf(request, cwd).flatMap(quote => quoteRows(quote, width)),
    ...[...new Set(files)].flatMap(file => file.split('\n')),
  ]
}

/** Why it asks, and any warning. */
export function reasonRows(request: ApprovalRequest, width: number): string[] {
  const { warning } = request
  return [
    ...reasonsOf(request).flatMap(reason => hang('  ', named(reason), width, dim)),
    ...(warning ? hang(red('! '), named(warning), width, text => red(bold(text))) : []),
  ]
}

export function approvalChoices({ decisions, grants }: ApprovalRequest): Choice[] {
  const always = {
    key: 'a',
    label: `Always allow ${grants.map(grantText).map(named).join('\nand ')}`,
  }
  return [
    { key: 'y', label: 'Yes, this once' },
    ...(decisions.includes('always') ? [always] : []),
    { key: 'n', label: 'No, and stop' },
  ]
}
