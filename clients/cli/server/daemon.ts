import { type LogRecord, type Server, traceOf } from 'taploop/server'
import { escapedJson } from '../io/print.ts'

/** Writes a line of the log to stdout. */
export function log(record: LogRecord): void {
  process.stdout.write(`${escapedJson(record)}\n`)
}

/** Keeps the process up until SIGTERM or Ctrl-C has drained it. A second signal cuts that short. */
export function closeOnSignal(service: Pick<Server, 'close'>): Promise<void> {
  // Neither a reader of the log that has left, nor one tenant's plugin, may end everybody's turns.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {})
  process.on('unhandledRejection', error =>
    log({ time: new Date().toISOString(), level: 'error', event: 'unhandled', ...traceOf(error) }),
  )
  let signals = 0
  return new Promise(resolve => {
    for (const signal of ['SIGTERM', 'SIGINT'])
      process.on(signal, () => resolve(service.close(signals++ > 0 ? { drainMs: 0 } : {})))
  })
}
