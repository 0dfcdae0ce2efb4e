import { spawn } from 'node:child_process'
import { EventEmitter, once } from 'node:events'
import { Worker, type WorkerOptions } from 'node:worker_threads'
import { abortable, TaploopError } from 'taploop'
import { formatDuration } from './durations.ts'
import { inOrder } from './in-order.ts'
import { scheduledTenant, yieldThread } from './scheduler.ts'
import { inlineMs, withTimeLimit } from './time-limit.ts'

/** What a job in a thread is given and may use. */
export interface ThreadOptions {
  /** The URLs of modules, which the job gets after its input. */
  readonly libraries?: readonly string[]
  /** The function declarations that the job calls, directly or not. They must be in its file. */
  readonly helpers?: readonly ((...args: never[]) => unknown)[]
  /** Counted from the thread's start. Past it, the job fails with `job_timeout`. */
  readonly timeoutMs?: number
  /** Default: 256. */
  readonly heapMb?: number
  /** Bounds buffers and WebAssembly too, which the heap lacks. The job then gets its own process. */
  readonly growthMb?: number
  readonly signal?: AbortSignal
}

/**
 * Runs work whose time or memory an input could multiply. The thread gets only the source of `job`
 * and its `helpers`, so they may refer to nothing else. A tenant's jobs run one after another.
 */
export function runInThread<Input, Output>(
  job: (input: Input, ...libraries: never[]) => Output,
  input: Input,
  options: ThreadOptions,
): Promise<Awaited<Output>> {
  const tenant = scheduledTenant()
  const start = (): Promise<Awaited<Output>> => run(String(job), input, options)
  const done = tenant ? inOrder(`thread of ${tenant}`, start) : start()
  return options.signal ? abortable(done, options.signal) : done
}

/** The size of a job's input, and the libraries of `ThreadOptions` as this thread has them. */
export interface BoundedOptions extends ThreadOptions {
  /** In bytes or characters. */
  readonly size: number
  readonly loaded?: readonly unknown[]
  /** The `size` up to which it is quick on any input, and needs no time limit. Default: 1,000. */
  readonly quickSize?: number
}

/** Past this, one `split` is too long. */
const maxInlineSize = 1_000_000

/**
 * Tries a job without side effects on this thread for `inlineMs`, and else runs it anew with
 * `runInThread`. A time limit starts a thread of its own, which costs more than most jobs do.
 */
export async function runBounded<Input, Output>(
  job: (input: Input, ...libraries: never[]) => Output,
  input: Input,
  { size, loaded = [], quickSize = 1000, ...options }: BoundedOptions,
): Promise<Output> {
  const here = (): Output => job(input, ...(loaded as never[]))
  const inThread = (): Promise<Output> => runInThread(job, input, options)
  await yieldThread()
  if (size <= quickSize) return here()
  if (size > maxInlineSize) return inThread()
  return withTimeLimit<Output | Promise<Output>>(inlineMs, here, inThread)
}

async function run<Output>(
  source: string,
  input: unknown,
  { libraries = [], helpers = [], timeoutMs, heapMb = 256, growthMb, signal }: ThreadOptions,
): Promise<Output> {
  signal?.throwIfAborted()
  const program = `
    const job = (() => { ${helpers.join('\n')}\n return ${source} })()
    const { parentPort, workerData: { input, libraries } } = require('node:worker_threads')
    Promise.all(libraries.map(url => import(url)))
      .then(loaded => job(input, ...loaded))
      .then(output => parentPort.postMessage(output))`
  const options = {
    eval: true,
    workerData: { input, libraries },
    env: {},
    execArgv: [],
    // What a library prints must not reach the terminal, or a protocol on standard output.
    stdout: true,
    stderr: true,
    resourceLimits: { maxOldGenerationSizeMb: heapMb },
  }
  const worker: Thread =
    growthMb === undefined ? new Worker(program, options) : inProcess(program, options, growthMb)
  const stop = (ms: number): void =>
    void worker.emit(
      'error',
      new TaploopError('job_timeout', `It took over ${formatDuration(ms)}.`),
    )
  const timer = timeoutMs === undefined ? undefined : setTimeout(stop, timeoutMs, timeoutMs)
  try {
    const [output] = await once(worker, 'message', { signal })
    return output
  } finally {
    clearTimeout(timer)
    await worker.on('error', () => {}).terminate()
  }
}

/** Emits `message` or `error`. */
interface Thread extends EventEmitter {
  terminate(): Promise<unknown>
}

/** A job's thread is busy, so the main one watches the memory, and whether the parent lives. */
const watcher = `
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'))
  process.on('message', ({ program, options, growthMb }) => {
    const maxBytes = process.memoryUsage.rss() + growthMb * 1e6
    const fail = error => process.send({ message: String(error?.message ?? error), code: error?.code })
    new (require('node:worker_threads').Worker)(program, options)
      .on('message', output => process.send({ output }))
      .on('error', fail)
    const check = () => process.memoryUsage.rss() > maxBytes && fail(Error('It took too much memory.'))
    setInterval(check, 50)
  })`

/** Memory outside the heap can be measured only for a whole process. */
function inProcess(program: string, options: WorkerOptions, growthMb: number): Thread {
  const child = spawn(process.execPath, ['-e', watcher], {
    env: { ELECTRON_RUN_AS_NODE: '1' },
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    serialization: 'advanced',
    windowsHide: true,
  })
  const thread = Object.assign(new EventEmitter(), { terminate: async () => child.kill('SIGKILL') })
  const fail = (error: unknown): void => void thread.emit('error', error)
  child.on('error', fail)
  child.on('close', (code, signal) => fail(new Error(`Its process ended with ${signal ?? code}.`)))
  child.on('message', (said: { output?: unknown; message?: string; code?: string }) => {
    if ('output' in said) thread.emit('message', said.output)
    else fail(Object.assign(new Error(said.message), said.code && { code: said.code }))
  })
  try {
    child.send?.({ program, options, growthMb })
  } catch (error) {
    child.removeAllListeners('close').kill('SIGKILL')
    throw error
  }
  return thread
}
