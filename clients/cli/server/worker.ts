import { collectSooner } from 'taploop/server'
import { oneLine } from '../../common/wording/index.ts'
import { say } from '../io/print.ts'
import { type Request, wholeNumber } from './arguments.ts'
import { connectionsOf, loadCluster } from './cluster.ts'
import { closeOnSignal, log } from './daemon.ts'

/** Runs a cluster's sessions until SIGTERM or Ctrl-C, and then hands them on. */
export function work(request: Request): Promise<void> {
  // Whatever a plugin, or Temporal's SDK after a failure, has left open need not be waited for.
  return run(request).finally(() => setTimeout(() => process.exit(), 1000).unref())
}

async function run(request: Request): Promise<void> {
  collectSooner()
  const { home, flags } = request
  const options = {
    ...connectionsOf(request),
    home,
    log,
    proxyVariables: { ...process.env },
    sandbox: { on: true, off: false }[flags.sandbox ?? ''],
    maxOpenSessions: wholeNumber('max-sessions', flags['max-sessions']),
    drainMs: wholeNumber('drain-seconds', flags['drain-seconds'], 1000),
  }
  const worker = await (await loadCluster()).startWorker(options)
  closeOnSignal(worker).catch(() => {})
  const { on, reason = '' } = worker.sandbox
  say(on ? "Tenants' commands run in the sandbox." : `There is no sandbox. ${oneLine(reason)}`)
  say(`Working on ${home} for Temporal at ${options.temporal.address}`)
  await worker.stopped
}
