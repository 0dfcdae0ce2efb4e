import { oneLine } from '../../common/wording/index.ts'
import { escapedJson } from '../io/print.ts'
import type { Request } from './arguments.ts'

/** Prints a list as JSON, or else each row's cells on a line. */
export function showRows<Row extends object>(
  { output }: Request['flags'],
  rows: readonly Row[],
  cells: (row: Row) => string[],
): void {
  const lineOf = (row: Row): string =>
    cells(row)
      .map(cell => oneLine(cell))
      .join('  ')
  if (output === 'json') console.log(escapedJson(rows))
  else for (const row of rows) console.log(lineOf(row).trim())
}
