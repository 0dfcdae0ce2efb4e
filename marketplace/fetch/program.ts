import { type ChildProcess, spawn } from 'node:child_process'
import { TaploopError } from 'taploop'
import { limits, tooLarge } from './limits.ts'

interface ProgramOptions {
  readonly cwd: string
  readonly env: NodeJS.ProcessEnv
  readonly signal: AbortSignal
  /** Hears each piece of output. If it throws, the program is ended. */
  onOutput?(text: string, stream: 'stdout' | 'stderr'): void
}

/** How a program ended. `stderr` is only the last of it. */
export interface Ended {
  readonly status: number | null
  readonly stdout: string
  readonly stderr: string
}

/** Runs a program with no shell and no terminal. However this settles, the program has ended. */
export async function runProgram(
  program: string,
  args: readonly string[],
  { cwd, env, signal, onOutput }: ProgramOptions,
): Promise<Ended> {
  signal.throwIfAborted()
  const child = spawn(program, args, {
    ...{ cwd, env, windowsHide: true },
    stdio: ['ignore', 'pipe', 'pipe'],
    // In a session of its own, SSH has no terminal to ask on.
    detached: process.platform !== 'win32',
  })
  let failure: unknown
  const output = { stdout: '', stderr: '' }
  const stop = (reason: unknown): void => {
    failure ??= reason
    kill(child)
  }
  const abort = (): void => stop(signal.reason)
  signal.addEventListener('abort', abort)
  child.on('error', (error: NodeJS.ErrnoException) => {
    failure ??= error.code === 'ENOENT' ? missingProgram(program) : error
  })
  for (const stream of ['stdout', 'stderr'] as const)
    child[stream].setEncoding('utf8').on('data', (text: string) => {
      output[stream] += text
      output.stderr = output.stderr.slice(-20_000)
      try {
        if (output.stdout.length > limits.download)
          throw tooLarge(`${program}'s output`, limits.download)
        onOutput?.(text, stream)
      } catch (error) {
        stop(error)
      }
    })
  const status = await new Promise<number | null>(resolve => child.on('close', resolve))
  signal.removeEventListener('abort', abort)
  if (failure) throw failure
  return { status, ...output }
}

/** The error `git_missing` or `npm_missing`. */
export function missingProgram(program: string): TaploopError {
  return new TaploopError(
    `${program}_missing`,
    `This needs ${program}, which was not found. Install it, and put it on the PATH.`,
  )
}

/** Ends a program with the helpers that it started. */
function kill(child: ChildProcess): void {
  try {
    if (child.pid) process.kill(-child.pid, 'SIGKILL')
  } catch {
    child.kill()
  }
  child.stdout?.destroy()
  child.stderr?.destroy()
}
