import { readdir, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { TaploopError } from 'taploop'
import { inOrder } from 'taploop/kit'
import { fileError, ifMissing, parseStored, writeStored } from 'taploop/kit/workspace'
import { type Log, traceOf } from '../log.ts'
import { tenantHome } from '../paths.ts'
import { amounts, type Balance, type Ledger, spentIn, totalOf } from '../spending/ledger.ts'
import type { DailyUsage } from '../types.ts'

const format = 'taploop-usage'
const keptDays = 400

/** Each tenant's usage, in `usage.json` in its folder. It outlasts the sessions, and the tenant. */
export class FileLedger implements Ledger {
  readonly #home: string
  readonly #log: Log
  readonly #unsaved = new Map<string, readonly DailyUsage[]>()
  /** By tenant, then by request. */
  readonly #reserved = new Map<string, Map<string, number>>()
  /** The tenants whose last save failed, which is logged once. */
  readonly #failing = new Set<string>()
  readonly #saving = new Map<string, Promise<void>>()

  constructor(home: string, log: Log) {
    this.#home = home
    this.#log = log
  }

  add(tenant: string, ...usage: readonly DailyUsage[]): void {
    this.#unsaved.set(tenant, byDay([...(this.#unsaved.get(tenant) ?? []), ...usage]))
  }

  async reserve(tenant: string, id: string, cost: number): Promise<Balance> {
    const costs = this.#reserved.get(tenant) ?? new Map<string, number>()
    // Before the days are read: a request that ends meanwhile is counted twice, and never missed.
    const reserved = [...costs.values()].reduce((sum, each) => sum + each, 0)
    this.#reserved.set(tenant, costs.set(id, cost))
    const days = await this.days(tenant).catch(() => {
      // The cause names the server's folders.
      throw new TaploopError(
        'usage_unreadable',
        'You have a spending limit, and the record of what you have spent cannot be read. The operator can find the cause on the page Usage.',
      )
    })
    return { ...spentIn(days), reserved }
  }

  release(tenant: string, id: string): void {
    const costs = this.#reserved.get(tenant)
    if (costs?.delete(id) && costs.size === 0) this.#reserved.delete(tenant)
  }

  /** The oldest first. It waits for a save, during which some usage is in neither place or both. */
  days(tenant: string): Promise<DailyUsage[]> {
    const path = this.#pathOf(tenant)
    return inOrder(path, async () => this.#withUnsaved(tenant, await read(path)))
  }

  /** Every tenant that has a folder, or usage that is not saved yet. */
  async tenants(): Promise<string[]> {
    const found = await readdir(tenantHome(this.#home, '')).catch(ifMissing)
    return [...new Set([...(found ?? []), ...this.#unsaved.keys()])]
  }

  /** Starts to save what is new, and waits for all saves. What fails is kept for the next time. */
  async save(): Promise<void> {
    for (const tenant of this.#unsaved.keys()) {
      if (this.#saving.has(tenant)) continue
      const saving = this.#save(tenant).then(
        () => void this.#failing.delete(tenant),
        error => {
          if (!this.#failing.has(tenant))
            this.#log('error', 'usage.failed', { tenant, ...traceOf(error) })
          this.#failing.add(tenant)
        },
      )
      this.#saving.set(
        tenant,
        saving.finally(() => this.#saving.delete(tenant)),
      )
    }
    await Promise.all(this.#saving.values())
  }

  /** A save that is under way may have missed the last requests. */
  async close(): Promise<void> {
    await this.save()
    await this.save()
  }

  #save(tenant: string): Promise<void> {
    const path = this.#pathOf(tenant)
    return inOrder(path, async () => {
      const days = this.#withUnsaved(tenant, await read(path))
      const saving = this.#unsaved.get(tenant) ?? []
      this.#unsaved.delete(tenant)
      await writeStored(path, format, { days }).catch(error => {
        this.add(tenant, ...saving)
        throw error
      })
    })
  }

  #withUnsaved(tenant: string, stored: readonly DailyUsage[]): DailyUsage[] {
    return byDay([...stored, ...(this.#unsaved.get(tenant) ?? [])]).slice(-keptDays)
  }

  #pathOf(tenant: string): string {
    return join(tenantHome(this.#home, tenant), 'usage.json')
  }
}

/** The days in a file. Those from before there were estimates lack the amounts for them. */
async function read(path: string): Promise<readonly DailyUsage[]> {
  const text = await readFile(path, 'utf8')
    .catch(ifMissing)
    .catch(error => {
      throw fileError('read', path, error)
    })
  if (text === undefined) return []
  const { days } = parseStored<{ days: unknown }>(text, path, format)
  if (Array.isArray(days) && days.every(isDay)) return days
  throw new TaploopError('state_damaged', `${path} is damaged. Repair or restore it.`)
}

function isDay(row: Partial<DailyUsage> | null): row is DailyUsage {
  if (typeof row?.day !== 'string' || !/^\d{4}-\d\d-\d\d$/.test(row.day)) return false
  const whole = { estimated: 0, estimatedCost: 0, ...row }
  return amounts.every(amount => Number.isFinite(whole[amount]))
}

function byDay(rows: readonly DailyUsage[]): DailyUsage[] {
  const days = new Map<string, DailyUsage[]>()
  for (const row of rows) days.set(row.day, [...(days.get(row.day) ?? []), row])
  return [...days.keys()].sort().map(day => ({ day, ...totalOf(days.get(day) ?? []) }))
}
