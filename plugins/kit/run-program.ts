import { setTimeout as delay } from 'node:timers/promises'
import { abortable, TaploopError } from 'taploop'
import type { Launch, WorkspaceService } from '../contracts/workspace.ts'

/** How `runProgram` runs a program. */
export interface ProgramOptions {
  /** Relative to the workspace's `root`, which is the default. */
  readonly cwd?: string
  /** Variables over the workspace's own. */
  readonly env?: Launch['env']
  /** All of its standard input. */
  readonly input?: string
  /** Default: 60,000. */
  readonly timeoutMs?: number
  readonly signal?: AbortSignal
}

/** What a program left. */
export interface ProgramResult {
  /** 127 if there is no such program. `null` if a signal ended it. */
  readonly code: number | null
  readonly stdout: string
  readonly stderr: string
  /** An output passed 4 MB, or something that the program left running still held it open. */
  readonly truncated: boolean
}

const maxBytes = 4_000_000
/** What a program leaves running may hold its pipes open. */
const drainMs = 1000

/**
 * Runs a program in the workspace, and asks no permission. No shell reads the words. With `signal`,
 * or with `program_timeout` at the time limit, it stops the program and throws.
 */
export async function runProgram(
  workspace: WorkspaceService,
  words: readonly string[],
  { cwd = '.', env, input, timeoutMs = 60_000, signal }: ProgramOptions = {},
): Promise<ProgramResult> {
  if (!Array.isArray(words) || !words[0]) {
    const message = "runProgram takes a program and its arguments as a list: ['git', 'status']."
    throw new TaploopError('invalid_arguments', message)
  }
  const launch: Launch = {
    program: 'bash',
    // Bash takes a socket on its input for a remote login, and would read ~/.bashrc.
    args: ['--norc', '-c', 'exec -- "$@"', 'taploop', ...words],
    cwd: workspace.resolve(cwd),
    env: { ...workspace.env, ...env },
    input: input === undefined ? undefined : Buffer.from(input),
  }
  const result = await runLaunch(workspace, launch, timeoutMs, signal)
  if (result) return result
  throw new TaploopError(
    'program_timeout',
    `${words[0]} took over ${timeoutMs} ms, and was stopped.`,
  )
}

/** Runs a launch to its end. At the time limit it stops the program, and gives nothing. */
export async function runLaunch(
  workspace: Pick<WorkspaceService, 'spawn'>,
  launch: Launch,
  timeoutMs: number,
  signal: AbortSignal = new AbortController().signal,
): Promise<ProgramResult | undefined> {
  signal.throwIfAborted()
  const child = await workspace.spawn(launch)
  const stdout: Uint8Array[] = []
  const stderr: Uint8Array[] = []
  const read = Promise.all([keep(child.stdout, stdout), keep(child.stderr, stderr)]).then(
    whole => whole.every(Boolean),
    () => false,
  )
  const timers = new AbortController()
  const after = (ms: number): Promise<undefined> =>
    delay(Math.min(ms, 2 ** 31 - 1), undefined, { signal: timers.signal })
  try {
    const exit = await abortable(Promise.race([child.exited, after(timeoutMs)]), signal)
    if (!exit) return await child.stop().then(() => undefined)
    const isWhole = await abortable(Promise.race([read, after(drainMs)]), signal)
    return { code: exit.code, stdout: textIn(stdout), stderr: textIn(stderr), truncated: !isWhole }
  } catch (error) {
    await child.stop()
    throw error
  } finally {
    timers.abort()
  }
}

/** Reads to the end, so that the program never blocks, and gives whether all of it was kept. */
async function keep(stream: AsyncIterable<Uint8Array>, chunks: Uint8Array[]): Promise<boolean> {
  let size = 0
  for await (const chunk of stream) {
    if (size < maxBytes) chunks.push(chunk.subarray(0, maxBytes - size))
    size += chunk.length
  }
  return size <= maxBytes
}

function textIn(chunks: readonly Uint8Array[]): string {
  return new TextDecoder().decode(Buffer.concat(chunks))
}
