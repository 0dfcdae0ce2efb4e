import { describePlan, type Plan } from 'taploop/marketplace'
import { escapeInvisible, oneLine } from '../../common/wording/index.ts'

/** Prints rows in columns. In a terminal, the last one is cut to fit. */
export function printTable(rows: readonly (readonly (string | undefined)[])[]): void {
  const cells = rows.map(row => row.map(cell => oneLine(cell ?? '-')))
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  )
  for (const row of cells) {
    const start = row
      .slice(0, -1)
      .map((cell, column) => `${cell.padEnd(widths[column] ?? 0)}  `)
      .join('')
    const room = Math.max(20, (process.stdout.columns || 2000) - start.length)
    console.log(start + oneLine(row.at(-1) ?? '', room))
  }
}

/** Nothing is cut short, since the end of a command matters as much as its start. */
export function printPlan(plan: Plan): void {
  const whose = plan.scope === 'project' ? ', for this project' : ''
  console.log(`\n${labelOf(plan)} (${plan.contents.kind}${whose})`)
  if (plan.description) console.log(`  ${oneLine(plan.description, 300)}`)
  for (const [label, text] of describePlan(plan))
    console.log(`  ${label.padEnd(12)}${escapeInvisible(text, 'line')}`)
}

export function labelOf({ name, version }: Pick<Plan, 'name' | 'version'>): string {
  return oneLine(escapeInvisible(`${name} ${version ?? ''}`))
}
