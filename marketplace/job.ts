import { mkdtemp, realpath, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { ExternalAccess, Job, Progress } from './types.ts'

/** How a caller follows slow work, and stops it. */
export interface JobOptions {
  readonly signal?: AbortSignal
  readonly onProgress?: (progress: Progress) => void
}

/** Runs work with a scratch folder, which is deleted however the work ends. */
export async function withJob<Value>(
  {
    env,
    npm,
    signal = new AbortController().signal,
    onProgress = () => {},
  }: ExternalAccess & JobOptions,
  work: (job: Job) => Promise<Value>,
): Promise<Value> {
  signal.throwIfAborted()
  const scratch = await realpath(await mkdtemp(join(tmpdir(), 'taploop-job-')))
  try {
    return await work({ env, npm, signal, onProgress, scratch })
  } finally {
    await rm(scratch, { recursive: true, force: true, maxRetries: 3 })
  }
}
