import { type ApprovalText, decisionLabels } from '../../common/wording/index.ts'
import { diffRows } from './diff.ts'
import { indented } from './items.ts'
import type { Choice } from './menu.ts'
import { bold, dim, red, type Style } from './style.ts'
import { fold, hang, safe } from './text.ts'

/** Safe text behind a bar. A row that only goes on with the line above has its own mark. */
export function quotedRows(text: string, width: number): string[] {
  return text
    .split('\n')
    .flatMap(line =>
      fold(line, width - 2, true).map((row, index) => `${dim(index === 0 ? '│' : '↪')} ${row}`),
    )
}

/** What a call would do. */
export function approvalRows({ quotes, files }: ApprovalText, width: number): string[] {
  const heading = (text: string, style: Style): string[] => fold(text, width - 2, true).map(style)
  return indented([
    ...quotes.flatMap(({ title, texts }) => [
      ...heading(title, bold),
      ...texts.flatMap(({ label, text }) => [
        ...(label ? heading(`${label}:`, dim) : []),
        ...quotedRows(text, width - 2),
      ]),
    ]),
    ...files.flatMap(({ title, diff }) => [
      ...heading(title, bold),
      ...(diff ? diffRows(safe(diff), width - 2) : []),
    ]),
  ])
}

/** Why it asks, and any warning. */
export function reasonRows({ purpose, reasons, warning }: ApprovalText, width: number): string[] {
  return [
    ...(purpose ? hang('  ', purpose, width) : []),
    ...reasons.flatMap(reason => hang('  ', reason, width, dim)),
    ...(warning ? hang(red('! '), warning, width, text => red(bold(text))) : []),
  ]
}

export function approvalChoices({ grants, sandbox }: ApprovalText): Choice[] {
  const { once, always, reject } = decisionLabels
  return [
    { key: 'y', label: once.answer },
    ...(grants.length > 0
      ? [{ key: 'a', label: `${always.answer} ${grants.join('\nand ')}` }]
      : []),
    { key: 'n', label: reject.answer },
    ...(sandbox ? [{ key: 's', label: decisionLabels.sandbox.answer }] : []),
  ]
}
