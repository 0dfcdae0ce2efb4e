import type { Readable } from 'node:stream'
import { isObject, type Launch, type Process, runLaunch } from 'taploop/kit'
import { commandFor } from 'taploop/kit/workspace'
import { startIn } from './process.ts'
import type { Helper, Strings } from './types.ts'

const timeoutMs = 10_000

/** Runs a `headersHelper`. No error quotes its output, which holds keys. */
export async function headersFrom(helper: Helper, signal: AbortSignal): Promise<Headers> {
  const { script, cwd, env, root } = helper
  const launch: Launch = { program: 'bash', args: ['-c', script], cwd: root }
  let started: Process | undefined
  const spawn = async (): Promise<Process> => {
    const tree = await startIn(cwd, async () => ({ ...(await commandFor(launch, helper)), env }))
    const { stdout, stderr } = tree.child as Record<'stdout' | 'stderr', Readable>
    started = { ...tree, stdout, stderr }
    return started
  }
  const result = await runLaunch({ spawn }, launch, timeoutMs, signal).finally(() =>
    started?.stop(),
  )
  if (!result) throw new Error(`Its headersHelper took over ${timeoutMs} ms, and was stopped.`)
  if (result.code !== 0)
    throw new Error(`Its headersHelper ended with code ${result.code}. Run it yourself to see why.`)
  try {
    const printed: unknown = JSON.parse(result.stdout)
    if (isObject(printed) && Object.values(printed).every(value => typeof value === 'string'))
      return new Headers(printed as Strings)
  } catch {}
  throw new Error('Its headersHelper must print one JSON object of headers, each a string.')
}
