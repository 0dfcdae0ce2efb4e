import type { ScheduleInfo } from 'taploop/kit'
import { clockTime } from './times.ts'

/** When a schedule runs, in a sentence. */
export function timing({ description, next, timezone }: Omit<ScheduleInfo, 'id' | 'by'>): string {
  return `${description}, next at ${clockTime(next, timezone)}.`
}

/** Each schedule, with its whole prompt. */
export function listing(schedules: readonly ScheduleInfo[]): string {
  const rows = schedules.map(
    each => `${each.id}  ${timing(each)}\n${each.prompt.replace(/^/gm, '  ')}`,
  )
  return rows.join('\n') || 'Nothing is scheduled.'
}
