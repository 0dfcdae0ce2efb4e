import type { ChildProcess } from 'node:child_process'
import type { Process } from 'taploop/kit'
import type { Environment } from './environment.ts'

/** A program, by its absolute path, with everything decided. */
export interface Program {
  readonly file: string
  readonly args: readonly string[]
  readonly cwd: string
  readonly env: Environment
  readonly input?: Uint8Array
  readonly keepsInput?: boolean
}

/** A started program and its descendants, as one kind of system keeps track of them. */
export interface Tree extends Pick<Process, 'exited' | 'stop' | 'count'> {
  readonly child: ChildProcess
  /** Looks whether the jobs that the program left have ended, and if so lets the child close. */
  releaseIfEmpty?(): Promise<void>
}

/** Resolves when a child is gone, also one that never started. */
export function exitOf(child: ChildProcess): Process['exited'] {
  return new Promise(resolve => {
    child.once('exit', (code, signal) => resolve({ code, signal }))
    child.on('error', () => resolve({ code: null, signal: null }))
  })
}

/** Whether Node has yet to collect the child. Until then, its id cannot be reused. */
export function isUnreaped(child: ChildProcess): boolean {
  return child.exitCode === null && child.signalCode === null
}
