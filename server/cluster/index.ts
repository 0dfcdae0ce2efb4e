// Each side loads only its own part of Temporal's SDK.
import type { Front, FrontOptions } from './front/index.ts'
import type { Worker, WorkerOptions } from './worker/index.ts'

/** What `taploop serve` needs to be a stateless front. */
export async function startFront(options: FrontOptions): Promise<Front> {
  return (await import('./front/index.ts')).startFront(options)
}

/** Takes sessions from Temporal, and runs them until it is closed. */
export async function startWorker(options: WorkerOptions): Promise<Worker> {
  return (await import('./worker/index.ts')).startWorker(options)
}
