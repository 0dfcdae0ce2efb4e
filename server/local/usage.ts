import { readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Usage } from 'taploop'
import { parseStored } from '../errors.ts'
import { unlessMissing } from '../paths.ts'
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

  /** The oldest first. */
  days(): DailyUsage[] {
    const text = unlessMissing(() => readFileSync(this.#path, 'utf8'))
    const stored = text && parseStored<{ days: DailyUsage[] }>(text, this.#path, format).days
    return byDay([...(stored || []), ...this.#unsaved]).slice(-keptDays)
  }

  save(): void {
    if (this.#unsaved.length === 0) return
    const text = JSON.stringify({ format, version: 1, days: this.days() })
    writeFileSync(`${this.#path}.new`, text, { mode: 0o600 })
    renameSync(`${this.#path}.new`, this.#path)
    this.#unsaved = []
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
