import type { Held } from './api/quotas.ts'
import type { HostLoad } from './types.ts'

/** Any other code may be that of one tenant's own plugin, and is counted as `other`. */
const outcomes = new Set(
  `ok cancelled unauthenticated access_denied unknown_session invalid_request unknown_method too_large
  rate_limited limit_reached events_expired draining unavailable internal`.split(/\s+/),
)

const buckets = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, Infinity]

/** Each metric's type and meaning. */
const families = {
  taploop_requests_total: ['counter', 'Requests and logins that have ended.'],
  taploop_request_seconds: ['histogram', 'Time to answer. For send, that is the turn.'],
  taploop_events_sent_total: ['counter', 'Events given to streams.'],
  taploop_open: ['gauge', 'What is open or in memory now.'],
  process_resident_memory_bytes: ['gauge', 'Resident memory.'],
  process_cpu_seconds_total: ['counter', 'User and system time.'],
}

/** The server's figures, in Prometheus's text format. None names a tenant or a session. */
export class Metrics {
  readonly contentType = 'text/plain; version=0.0.4; charset=utf-8'
  /** Each series, by its name and labels. */
  readonly #series = new Map([['taploop_events_sent_total', 0]])

  answered(method: string, outcome: string, ms: number): void {
    const label = `method=${JSON.stringify(method)}`
    const known = outcomes.has(outcome) ? outcome : 'other'
    this.#add(`taploop_requests_total{${label},outcome="${known}"}`, 1)
    for (const bound of buckets) {
      const le = bound === Infinity ? '+Inf' : bound
      this.#add(`taploop_request_seconds_bucket{le="${le}",${label}}`, ms / 1000 <= bound ? 1 : 0)
    }
    this.#add(`taploop_request_seconds_sum{${label}}`, ms / 1000)
    this.#add(`taploop_request_seconds_count{${label}}`, 1)
  }

  eventsSent(count: number): void {
    this.#add('taploop_events_sent_total', count)
  }

  text(open: HostLoad & Record<Held, number>): string {
    for (const [kind, count] of Object.entries(open))
      this.#series.set(`taploop_open{kind="${kind}"}`, count)
    const { user, system } = process.cpuUsage()
    this.#series.set('process_cpu_seconds_total', (user + system) / 1e6)
    this.#series.set('process_resident_memory_bytes', process.memoryUsage.rss())
    const samples = [...this.#series].map(([series, value]) => `${series} ${value}\n`)
    const lines = Object.entries(families).flatMap(([name, [type, help]]) => [
      `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`,
      ...samples.filter(sample => sample.startsWith(name)),
    ])
    return lines.join('')
  }

  #add(series: string, amount: number): void {
    this.#series.set(series, (this.#series.get(series) ?? 0) + amount)
  }
}
