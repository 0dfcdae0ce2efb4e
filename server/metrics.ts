import { Counter, Gauge, Histogram, Registry } from 'prom-client'
import type { Held } from './api/quotas.ts'
import type { HostLoad } from './types.ts'

/** Any other code may be that of one tenant's own plugin, and is counted as `other`. */
const outcomes = new Set(
  `ok cancelled unauthenticated access_denied unknown_session invalid_request unknown_method too_large
  rate_limited limit_reached events_expired draining unavailable internal`.split(/\s+/),
)

/** The server's figures, for Prometheus. None names a tenant or a session. */
export class Metrics {
  readonly #registry = new Registry()
  readonly #requests = new Counter({
    ...this.#named('taploop_requests_total', 'Requests and logins that have ended.'),
    labelNames: ['method', 'outcome'],
  })
  readonly #seconds = new Histogram({
    ...this.#named('taploop_request_seconds', 'Time to answer. For send, that is the turn.'),
    labelNames: ['method'],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300],
  })
  readonly events = new Counter(
    this.#named('taploop_events_sent_total', 'Events given to streams.'),
  )
  readonly #open = new Gauge({
    ...this.#named('taploop_open', 'What is open or in memory now.'),
    labelNames: ['kind'],
  })
  readonly #memory = new Gauge(this.#named('process_resident_memory_bytes', 'Resident memory.'))
  readonly #cpu = new Counter(this.#named('process_cpu_seconds_total', 'User and system time.'))

  get contentType(): string {
    return this.#registry.contentType
  }

  answered(method: string, outcome: string, ms: number): void {
    this.#requests.inc({ method, outcome: outcomes.has(outcome) ? outcome : 'other' })
    this.#seconds.observe({ method }, ms / 1000)
  }

  text(open: HostLoad & Record<Held, number>): Promise<string> {
    for (const [kind, count] of Object.entries(open)) this.#open.set({ kind }, count)
    const { user, system } = process.cpuUsage()
    this.#cpu.reset()
    this.#cpu.inc((user + system) / 1e6)
    this.#memory.set(process.memoryUsage.rss())
    return this.#registry.metrics()
  }

  #named(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name, help, registers: [this.#registry] }
  }
}
