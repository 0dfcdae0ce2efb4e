import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Usage } from 'taploop'
import { parseStored, runSerially, unlessMissing, writeStored } from 'taploop/kit/workspace'
import type { DailyUsage } from '../types.ts'

const format = 'taploop-usage'
const keptDays = 400
const nothing = {
  requests: 0,
  inputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  outputTokens: 0,
  cost: 0,
  unpriced: 0,
}
const amounts = Object.keys(nothing) as (keyof typeof nothing)[]

/** What a tenant's requests to models have used. It outlasts the sessions that made them. */
export class Meter {
  readonly #path: string
  #unsaved: readonly DailyUsage[] = []

  constructor(tenantHome: string) {
    this.#path = join(tenantHome, 'usage.json')
  }

  add({ cost, ...tokens }: Usage): void {
    const day = new Date().toISOString().slice(0, 10)
    const price = cost === undefined ? { unpriced: 1 } : { cost }
    this.#unsaved = byDay([...this.#unsaved, { ...nothing, ...tokens, ...price, requests: 1, day }])
  }

  /** The oldest first. It waits for a save, during which some usage is in neither place or both. */
  days(): Promise<DailyUsage[]> {
    return runSerially(this.#path, async () => this.#days())
  }

  save(): Promise<void> {
    return runSerially(this.#path, async () => {
      if (this.#unsaved.length === 0) return
      const [days, saving] = [this.#days(), this.#unsaved]
      this.#unsaved = []
      await writeStored(this.#path, format, { days }).catch(error => {
        this.#unsaved = byDay([...saving, ...this.#unsaved])
        throw error
      })
    })
  }

  #days(): DailyUsage[] {
    const text = unlessMissing(() => readFileSync(this.#path, 'utf8'))
    const stored = text && parseStored<{ days: DailyUsage[] }>(text, this.#path, format).days
    return byDay([...(stored || []), ...this.#unsaved]).slice(-keptDays)
  }
}

function byDay(rows: readonly DailyUsage[]): DailyUsage[] {
  const days = new Map<string, typeof nothing & { day: string }>()
  for (const row of rows) {
    const sum = days.get(row.day) ?? { day: row.day, ...nothing }
    for (const amount of amounts) sum[amount] += row[amount]
    days.set(row.day, sum)
  }
  return [...days.values()].sort((a, b) => a.day.localeCompare(b.day))
}
